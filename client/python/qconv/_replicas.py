"""Lists the servers behind a target, which gRPC keeps to itself."""

import ipaddress
import re
import socket
from dataclasses import dataclass
from urllib.parse import urlsplit

# gRPC's own lists of addresses.
ADDRESS_LISTS = ("ipv4:", "ipv6:")
_DNS_NAME = re.compile(
    r"(?!unix(-abstract)?:)(dns:(//(?P<server>[^/]*)/|/)?)?"
    r"(?P<authority>(?P<host>[^:/\[]+)(:(?P<port>[0-9]+))?)"
)
_DEFAULT_PORT = "443"
_DNS_PORT = 53


@dataclass(frozen=True)
class Replica:
    """One server."""

    # What messages call it.
    address: str
    # The gRPC target that reaches it alone.
    target: str
    # The DNS name that its certificate must bear, if `target` hides that.
    authority: str = ""

    @property
    def is_ipv6(self) -> bool:
        return self.address.startswith("[")


def _dns_name(target: str) -> re.Match[str] | None:
    name = _DNS_NAME.fullmatch(target)
    return None if name is None or re.fullmatch("[0-9.]+", name["host"]) else name


def may_have_several(target: str) -> bool:
    return "," in target or _dns_name(target) is not None


def _ask_dns_server(server: str, host: str) -> list[str]:
    # Only now, as it is slow to load and few targets name a DNS server.
    import dns.exception
    import dns.resolver

    resolver, where = dns.resolver.Resolver(configure=False), urlsplit(f"//{server}")
    resolver.nameservers = [where.hostname or ""]
    resolver.port = where.port or _DNS_PORT
    try:
        return list(resolver.resolve_name(host).addresses())
    except dns.exception.DNSException:
        return []


def _look_up(name: re.Match[str]) -> list[Replica]:
    try:
        if name["server"]:
            hosts = _ask_dns_server(name["server"], name["host"])
        else:
            found = socket.getaddrinfo(name["host"], None, type=socket.SOCK_STREAM)
            hosts = [str(address[0]) for *_, address in found]
    except (OSError, ValueError):
        return []
    replicas = []
    for host in sorted(set(hosts)):
        version = ipaddress.ip_address(host).version
        address = f"[{host}]" if version == 6 else host
        address += f":{name['port'] or _DEFAULT_PORT}"
        replicas.append(Replica(address, f"ipv{version}:{address}", name["authority"]))
    return replicas


def find_replicas(target: str) -> list[Replica]:
    """Blocks while a DNS name is looked up. Never empty."""
    if target.startswith(ADDRESS_LISTS):
        scheme, addresses = target.split(":", 1)
        listed = filter(None, addresses.lstrip("/").split(","))
        found = [Replica(address, f"{scheme}:{address}") for address in listed]
    else:
        name = _dns_name(target)
        found = _look_up(name) if name else []
    if len(found) > 1:
        return found
    # gRPC reports a name that has no address, or reaches it through a proxy.
    return [Replica(found[0].address if found else target, target)]
