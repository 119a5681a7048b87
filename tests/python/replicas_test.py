"""Changes and resends with two real servers behind one target."""

import asyncio
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import dns.message
import dns.rrset
import doubler
import pytest
from doubler import image
from grpc import StatusCode

import qconv

HOSTS = ["127.0.0.11", "127.0.0.12"]


class Replicas:
    """Servers on one port of two loopback addresses, and a client of each alone."""

    def __init__(self, serve, stack):
        self._serve = serve
        self.running = [stack.enter_context(ExitStack()) for _ in HOSTS]
        self.port = 0
        self.addresses = [self.start(index) for index in range(len(HOSTS))]
        # The port on ::1 is held, and refuses connections. IPv6 may be absent.
        with suppress(OSError):
            stack.enter_context(socket.socket(socket.AF_INET6)).bind(("::1", self.port))
        self.alone = [stack.enter_context(qconv.Client(a)) for a in self.addresses]

    def start(self, index):
        server = self._serve("--noopencl", f"--listen={HOSTS[index]}:{self.port}")
        address = self.running[index].enter_context(server)
        self.port = int(address.rpartition(":")[2])
        return address

    def names(self):
        """For each server, the id of each name."""
        return [
            {name: m.info.id for m in client.list_models() for name in m.info.names}
            for client in self.alone
        ]


@pytest.fixture
def replicas(serve, monkeypatch):
    monkeypatch.setenv("no_grpc_proxy", ",".join([*HOSTS, "qconv.test"]))
    with ExitStack() as stack:
        yield Replicas(serve, stack)


@pytest.fixture
def records():
    return {"A": HOSTS, "AAAA": ["::1"]}


@pytest.fixture
def dns_server(records):
    """The address of a DNS server, for which every name has `records`."""

    def answer():
        while (received := server.recvfrom(512))[0]:
            reply = dns.message.make_response(dns.message.from_wire(received[0]))
            name, kind = reply.question[0].name, reply.question[0].rdtype.name
            if kind in records:
                found = dns.rrset.from_text(name, 0, "IN", kind, *records[kind])
                reply.answer.append(found)
            server.sendto(reply.to_wire(), received[1])

    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.1", 0))
        thread = threading.Thread(target=answer)
        thread.start()
        yield f"127.0.0.1:{server.getsockname()[1]}"
        server.sendto(b"", server.getsockname())
        thread.join()


@pytest.fixture(params=["list", "addresses", "dns"])
def target(request, replicas, dns_server):
    return {
        "list": ",".join(replicas.addresses),
        "addresses": "ipv4:" + ",".join(replicas.addresses),
        "dns": f"dns://{dns_server}/qconv.test:{replicas.port}",
    }[request.param]


@pytest.fixture
def both(target):
    with qconv.Client(target) as client:
        yield client


def test_changes_reach_every_replica(replicas, both):
    old = both.create_model(doubler.model("prod", 2))
    assert replicas.names() == [{"prod": old.info.id}] * 2
    with pytest.raises(qconv.Error, match="ALREADY_EXISTS"):
        both.create_model(doubler.model("prod", 3))
    new = both.create_model(doubler.model("", 3))
    assert not new.info.warnings
    assert both.set_model_name(new, "prod").previous_model_id == old.info.id
    assert replicas.names() == [{"prod": new.info.id}] * 2

    prod = both.get_model("prod")
    replicas.alone[0].delete_model(prod)
    both.delete_model(prod)
    assert replicas.names() == [{}, {}]
    with pytest.raises(qconv.Error, match="NOT_FOUND"):
        both.delete_model(prod)


def test_asyncio_reaches_every_replica(replicas, target):
    async def main():
        async with qconv.AsyncClient(target) as client:
            model = await client.create_model(doubler.model("staging"))
            await client.set_model_name(model, "prod")
            await client.delete_model(await client.get_model("staging"))
            return model

    assert [{"prod": asyncio.run(main()).info.id}] * 2 == replicas.names()


def test_a_change_names_the_replica_that_it_missed(replicas, both):
    report = "missed {1} .*; reached {0}".format(*replicas.addresses)
    replicas.alone[1].create_model(doubler.model("prod", 3))
    with pytest.raises(qconv.Error, match=f"ALREADY_EXISTS: {report}"):
        both.create_model(doubler.model("prod", 2))

    replicas.running[1].close()
    model = both.create_model(doubler.model())
    assert replicas.addresses[1] in model.info.warnings[0]
    for change in [
        lambda: both.create_model(doubler.model("staging")),
        lambda: both.set_model_name(model, "canary"),
        lambda: both.delete_model(model),
    ]:
        with pytest.raises(qconv.Error, match=r"UNAVAILABLE: missed") as caught:
            change()
        assert replicas.addresses[1] in caught.value.message.partition("; reached")[0]
        assert caught.value.message.endswith(f"reached {replicas.addresses[0]}")


def test_a_patient_change_waits_for_every_replica(replicas, both):
    replicas.running[1].close()
    model = doubler.model("prod")
    with pytest.raises(qconv.Error, match=replicas.addresses[1]) as caught:
        both.create_model(model, wait_for_ready=True, timeout=0.5)
    assert caught.value.code is StatusCode.DEADLINE_EXCEEDED
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(both.create_model, model, wait_for_ready=True, timeout=60)
        replicas.start(1)
    assert replicas.names() == [{"prod": waiting.result().info.id}] * 2


def test_a_resend_reaches_the_replica_that_lacks_the_model(replicas, both):
    model = both.create_model(doubler.model("prod"))
    for lacking in replicas.alone:
        lacking.delete_model(model)
        for _ in range(1000):
            assert both.run(model, image(2)).output.item() == 4
            if lacking.list_models():
                break
        assert [list(m.info.names) for m in lacking.list_models()] == [[]]


def test_a_stream_resends_to_its_own_replica(replicas, both):
    model = both.create_model(doubler.model("prod"))
    both.delete_model(model)
    with both.stream(timeout=60) as stream:
        for value in range(4):
            assert stream.run(model, image(value)).result().output.item() == 2 * value
    assert sorted(len(client.list_models()) for client in replicas.alone) == [0, 1]
    assert replicas.names() == [{}, {}]


def test_the_cpp_client_finds_the_same_replicas(replicas, target, shell, tmp_path):
    (tmp_path / "m.qconv").write_bytes(doubler.model("prod").SerializeToString())
    shell(f"qconv models create m.qconv --target={target}", tmp_path)
    assert [list(names) for names in replicas.names()] == [["prod"]] * 2
    replicas.running[1].close()
    shell(f"! qconv models delete prod --target={target} 2>error", tmp_path)
    assert replicas.addresses[1] in (tmp_path / "error").read_text()
    assert not replicas.alone[0].list_models()


def test_follows_a_name_to_its_new_replica(replicas, dns_server, records):
    records["A"] = HOSTS[:1]
    with qconv.Client(f"dns://{dns_server}/qconv.test:{replicas.port}") as client:
        client.check_health()
        records["A"] = HOSTS[1:]
        replicas.running[0].close()
        # By default gRPC would not look the name up again for 30 s.
        client.get_server_info(timeout=20, wait_for_ready=True)
