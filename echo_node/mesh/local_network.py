"""Recognising that macOS may be keeping the node off the local network, and saying what cures it.

From macOS 15, a program without the Local Network permission gets EHOSTUNREACH for every address
in the subnet of its Wi-Fi or Ethernet. A machine that is off gives the same error, and macOS has
no call that tells the two apart. The source is Apple's technote TN3179.
"""

import errno
import platform
from collections.abc import Iterable
from ipaddress import IPv4Network, IPv6Network, ip_network

from echo_node.protocol.addresses import Address

FIRST_MACOS = 15

_SUSPICION = "it is off, or macOS denies this node the local network"
_SETTING = "sudo defaults write com.apple.network.local-network Allowed{}LocalNetworkAddresses"

Subnet = IPv4Network | IPv6Network


def suspicion(address: Address, error_number: int | None) -> str | None:
    """Return a remark for a failed dial, if a denied permission would fail in this way."""
    if error_number != errno.EHOSTUNREACH or not (ip := address.ip):
        return None
    return next((_remark(subnet) for subnet in _guarded_subnets() if ip in subnet), None)


def cure(problems: Iterable[str | None]) -> str | None:
    """Return what to do, if any of these messages holds a `suspicion`."""
    if _SUSPICION not in (said := " ".join(filter(None, problems))):
        return None
    # A message may quote a peer, so the command gets its subnets from this machine alone.
    if not (subnets := " ".join(str(each) for each in _guarded_subnets() if _remark(each) in said)):
        return None
    return (
        "If that machine is on, this node probably lacks the Local Network permission. Allow "
        "Python, or the terminal that started the node, under System Settings > Privacy & Security "
        "> Local Network, and run `echo-node restart`. That often fails for a node in the "
        "background. Then, on macOS 15.5 or later, run these two commands and restart the Mac. "
        f"They let every program reach {subnets}:\n"
        f"  {_SETTING.format('WiFi')} -array-add {subnets}\n"
        f"  {_SETTING.format('Ethernet')} -array-add {subnets}\n"
        "Addresses on a VPN such as Tailscale need no permission."
    )


def _remark(subnet: Subnet) -> str:
    return f"({_SUSPICION} {subnet})"


def _guarded_subnets() -> list[Subnet]:
    """Return this machine's subnets that need the permission. VPNs, on `utun`, do not."""
    release = platform.mac_ver()[0]
    # A Python that was built for an old macOS reports 10.16 for every later one.
    if not release or (release != "10.16" and int(release.partition(".")[0]) < FIRST_MACOS):
        return []
    import ifaddr  # Commands import this module, and seldom get this far.

    subnets = (
        ip_network((ip.ip if isinstance(ip.ip, str) else ip.ip[0], ip.network_prefix), strict=False)
        for adapter in ifaddr.get_adapters()
        if not adapter.name.startswith("utun")
        for ip in adapter.ips
    )
    return [each for each in dict.fromkeys(subnets) if each.is_private and not each.is_loopback]
