"""A Mac that denies the Local Network permission. The release and its errors are simulated."""

import errno
import platform

import ifaddr
import pytest
import trio

from echo_node.base.errors import EchoError
from echo_node.cli import doctor
from echo_node.cli import mesh as mesh_commands
from echo_node.mesh import dialer, local_network
from echo_node.protocol.addresses import Address
from tests.support.cluster import until

CURE = "AllowedWiFiLocalNetworkAddresses -array-add 192.168.4.0/22\n"
INTERFACES = {
    "lo0": [("127.0.0.1", 8)],
    "en0": [("192.168.5.20", 22), (("fd12:3456::20", 0, 0), 64)],
    "en1": [("100.70.0.2", 10)],
    "utun3": [("10.8.0.2", 24), (("fd7a:115c:a1e0::2", 0, 0), 48)],
}


@pytest.fixture
def mac(monkeypatch):
    adapters = [
        ifaddr.Adapter(name, name, [ifaddr.IP(*ip, name) for ip in ips])
        for name, ips in INTERFACES.items()
    ]
    monkeypatch.setattr(ifaddr, "get_adapters", lambda: adapters)
    return lambda release: monkeypatch.setattr(platform, "mac_ver", lambda: (release, (), ""))


@pytest.mark.parametrize(
    ("release", "host", "number", "subnet"),
    [
        ("15.5", "192.168.6.9", errno.EHOSTUNREACH, "192.168.4.0/22"),
        ("10.16", "fd12:3456::9", errno.EHOSTUNREACH, "fd12:3456::/64"),
        ("14.7", "192.168.6.9", errno.EHOSTUNREACH, None),
        ("", "192.168.6.9", errno.EHOSTUNREACH, None),
        ("26.0", "192.168.6.9", errno.ECONNREFUSED, None),
        *(
            ("26.0", host, errno.EHOSTUNREACH, None)
            for host in ("192.168.8.9", "127.0.0.1", "100.70.0.9", "10.8.0.9", "vm.example.org")
        ),
    ],
)
def test_only_what_a_denial_looks_like_is_suspected(mac, release, host, number, subnet):
    mac(release)
    cure = local_network.cure([local_network.suspicion(Address(host, 7437), number)])
    assert f"-array-add {subnet}\n" in cure if subnet else cure is None


def test_a_peers_words_do_not_get_into_the_command(mac):
    mac("15.5")
    real = local_network.suspicion(Address("192.168.6.9", 7437), errno.EHOSTUNREACH)
    assert local_network.cure([real.replace("192.168.4.0/22", "0.0.0.0/0")]) is None


async def test_join_peers_and_doctor_give_the_cure(cluster, mac, monkeypatch, capsys):
    async def denied(*_):
        raise OSError("all attempts failed") from OSError(errno.EHOSTUNREACH, "")

    ada, bo, cy = [await cluster.start(name) for name in ("ada", "bo", "cy")]
    await bo.join(ada)
    mac("15.5")
    connect = dialer._connect
    monkeypatch.setattr(trio, "open_tcp_stream", denied)
    monkeypatch.setattr(dialer, "_connect", lambda *_: connect(Address("192.168.6.9", 1), False))
    with pytest.raises(EchoError, match=f"(?s)no route to host .it is off, or macOS.*{CURE}"):
        await cy.join(ada)

    await ada.stop()
    await until(lambda: "macOS" in (bo.mesh.peers()[0]["problem"] or ""))
    mesh_commands._show_peers(bo.mesh.peers())
    assert CURE in capsys.readouterr().err
    doctor._show([("", *each) for each in doctor._examine_peers(bo.mesh.peers())], False)
    assert CURE in capsys.readouterr().out
