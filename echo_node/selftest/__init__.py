"""`doctor --self-test`: trying the product on this machine, for a report that can be shared."""
