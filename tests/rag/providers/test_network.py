"""Proxies, a company's own authority and stalls, for every kind of request that Istok makes."""

import asyncio
import os
import socket

import httpx
import pytest
import trustme

from istok.config.environment import current_settings
from istok.config.errors import SettingsError
from istok.rag.base import open_base
from istok.rag.encoders import loading
from istok.rag.encoders.provider import ProviderEmbedder
from istok.rag.ingest.sync import ingest
from istok.rag.providers.network import align_environment, async_http_client, http_client, proxy_for
from tests.support.gitlab_server import TOKEN, GitLabServer
from tests.support.indexed import counts
from tests.support.loopback import LoopbackServer
from tests.support.model_servers import model_server
from tests.support.nextcloud_server import LOGIN, PASSWORD, NextcloudServer
from tests.support.proxy import running_proxy

# A reserved name that only the tests' proxy can reach.
FAR = "far.test"
NETWORKS = "::1/128,fd00::/8,10.0.0.0/8"


@pytest.fixture(autouse=True)
def proxy(monkeypatch, no_encoders):
    with running_proxy() as server:
        for name, value in (("http", server.url), ("https", server.url), ("all", ""), ("no", NETWORKS)):
            monkeypatch.setenv(f"{name}_proxy", value)
            monkeypatch.setenv(f"{name.upper()}_PROXY", value)
        yield server


@pytest.fixture
def tls(tmp_path, monkeypatch):
    """A server's key and certificate, signed by an authority that only SSL_CERT_FILE knows."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    authority.issue_cert(FAR, "127.0.0.1").private_key_and_cert_chain_pem.write_to_path(
        tmp_path / "server.pem"
    )
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "authority.pem"))
    return tmp_path / "server.pem"


@pytest.mark.parametrize(
    ("exempt", "direct", "proxied"),
    [
        ("", "http://localhost:1 http://127.0.0.2 http://[::1]", "http://localhost.test http://notlocalhost"),
        (NETWORKS, "http://10.1.2.3 https://[fd00::5]:8", "http://192.0.2.1 http://[fe80::1] http://a.test"),
        (
            "A.test, .b.test *.c.test",
            "http://a.test http://x.a.test http://b.test http://x.c.test",
            "http://aa.test",
        ),
        ("a.test:443,192.0.2.1:81", "https://a.test http://192.0.2.1:81", "http://a.test http://192.0.2.1"),
        ("http://a.test", "http://a.test", "https://a.test"),
        ("a.test,*", "http://b.test", ""),
    ],
)
def test_which_addresses_go_past_the_proxy(proxy, monkeypatch, exempt, direct, proxied):
    monkeypatch.setenv("no_proxy", exempt)
    for _ in range(2):
        assert [url for url in direct.split() if proxy_for(url)] == []
        assert [url for url in proxied.split() if proxy_for(url) != proxy.url] == []
        align_environment()


def test_a_library_with_its_own_client_starts_and_keeps_loopback_off_the_proxy(proxy):
    align_environment("http://10.1.2.3:8000", f"http://{FAR}")
    with LoopbackServer().running() as server:
        assert httpx.get(server.origin, verify=False).status_code == 404
    assert proxy.hosts == []
    assert "10.1.2.3" in os.environ["NO_PROXY"] and FAR not in os.environ["NO_PROXY"]


@pytest.mark.parametrize("host", [FAR, "127.0.0.1"])
def test_gitlab_and_git_trust_the_authority_and_take_the_same_route(proxy, tls, tmp_path, monkeypatch, host):
    with GitLabServer(tmp_path / "server").running(tls) as gitlab:
        gitlab.push("pay/a", {"a.md": "one"})
        monkeypatch.setenv("GITLAB_URL", gitlab.url.replace("127.0.0.1", host))
        monkeypatch.setenv("GITLAB_TOKEN", TOKEN)
        report = ingest(open_base(), ["gitlab://pay/a"])
    assert counts(report) == {"added": 1}, report.problems
    assert set(proxy.hosts) == {host} - {"127.0.0.1"}


def test_nextcloud_is_refused_until_its_authority_is_named(proxy, tls, write_files, monkeypatch):
    with NextcloudServer(write_files({"a.md": "one"})).running(tls) as cloud:
        monkeypatch.setenv("NEXTCLOUD_URL", cloud.url.replace("127.0.0.1", FAR))
        monkeypatch.setenv("NEXTCLOUD_USER", LOGIN)
        monkeypatch.setenv("NEXTCLOUD_PASSWORD", PASSWORD)
        with monkeypatch.context() as unnamed:
            unnamed.delenv("SSL_CERT_FILE")
            assert "SSL_CERT_FILE" in ingest(open_base(), ["nextcloud://"]).problems[0].reason
        assert cloud.requests == []
        assert counts(ingest(open_base(), ["nextcloud://"])) == {"added": 1}


def test_the_models_async_client_follows_the_same_rules(proxy, tls):
    async def statuses(*urls):
        async with async_http_client() as http:
            return [(await http.get(url)).status_code for url in urls]

    with LoopbackServer().running(tls) as server:
        assert asyncio.run(statuses(server.origin, server.origin.replace("127.0.0.1", FAR))) == [404, 404]
    assert proxy.hosts == [FAR]


@pytest.mark.parametrize("name", ["openai:embedder", "gemini:embedder", "litellm:openai/embedder"])
def test_each_sdk_reaches_loopback_directly_and_other_hosts_by_proxy(proxy, monkeypatch, name):
    with model_server(name.partition(":")[0], monkeypatch) as server:
        for host, seen in (("127.0.0.1", []), (FAR, [FAR])):
            for setting, value in server.environment.items():
                monkeypatch.setenv(setting, value.replace("127.0.0.1", host))
            assert len(ProviderEmbedder(name, current_settings()).embed_passages(["one"])) == 1
            assert proxy.hosts == seen


def test_a_download_that_stalls_ends(proxy, tmp_path, monkeypatch):
    import huggingface_hub
    from huggingface_hub import constants

    monkeypatch.setattr(loading, "_STALL_SECONDS", 0.2)
    for name, value in (("DOWNLOAD_TIMEOUT", 0.2), ("OFFLINE", False), ("CACHE", str(tmp_path / "hub"))):
        monkeypatch.setattr(constants, f"HF_HUB_{name}", value)
    # It accepts connections and never answers.
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"http://{FAR}:{silent.getsockname()[1]}"
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", address + "/{repo_id}/{filename}")
        with pytest.raises(loading.EncoderUnavailableError, match="cannot be downloaded"):
            loading.converted_model("team/model", tmp_path / "cache")
    huggingface_hub.close_session()
    assert set(proxy.hosts) == {FAR}


@pytest.mark.parametrize(
    ("name", "value"), [("SSL_CERT_FILE", "absent.pem"), ("http_proxy", "ftp://a:hunter2@b")]
)
def test_a_bad_network_setting_is_named(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(SettingsError, match=name.upper()) as refusal, http_client() as http:
        http.get(f"http://{FAR}")
    assert "hunter2" not in str(refusal.value)
