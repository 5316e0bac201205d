"""Where AWS credentials come from. Every service is MinIO or a mock on loopback."""

import json
import time
from datetime import datetime, timedelta, timezone
from urllib.parse import parse_qs

import pytest

from harness.minio import KEY, REGION, SECRET
from harness.network import failure_of, s3_error

pytest_plugins = ["harness.minio", "harness.network"]

VIDEO = "s3://lake/a.mp4"
ROLES = "/latest/meta-data/iam/security-credentials/"
ARN = "arn:aws:iam::123456789012:role/reader"


def in_seconds(seconds):
    return (datetime.now(timezone(timedelta(hours=-7))) + timedelta(seconds=seconds)).isoformat()


def issued(key, seconds=3600, token="Token"):
    fields = {"Version": 1, "AccessKeyId": key, "SecretAccessKey": "hush", token: f"{key}-token"}
    return json.dumps({**fields, "Expiration": in_seconds(seconds)})


def signers(server):
    """The key and the session token of each request since the last call."""
    return [
        (headers["authorization"].split("=")[1].split("/")[0], headers.get("x-amz-security-token"))
        for headers in (request["headers"] for request in server.requests())
    ]


@pytest.fixture
def aws(tmp_path, monkeypatch):
    """The folder ~/.aws."""
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / ".aws").mkdir()
    return tmp_path / ".aws"


@pytest.fixture
def store(faulty, aws, monkeypatch):
    """A mock S3 that takes any signature."""
    server = faulty()
    (server.root / "lake").symlink_to(".")
    monkeypatch.setenv("AWS_ENDPOINT_URL", server.base)
    return server


@pytest.fixture
def keyless(bucket, aws, monkeypatch):
    """A bucket in MinIO that holds a.txt, with no keys in the environment."""
    bucket.put("a.txt", b"hello")
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_REGION"):
        monkeypatch.delenv(name)
    return bucket


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_a_profile_gives_keys_region_and_endpoint(keyless, aws, gopfs, faulty, encoding, newline):
    decoy = faulty()
    config = f"""[default]
region = nowhere
[profile my lake] ; the one
# region = old
Region={REGION}  # Paris
endpoint_url = {decoy.base}
s3 =
    addressing_style = virtual
services = local
[services local]
s3 =
  endpoint_url = http://localhost:{keyless.minio.port}
"""
    keys = f"[my lake]\n  aws_access_key_id = '{KEY}' \n  aws_secret_access_key\t= {SECRET}"
    (aws / "config").write_text(config, encoding, newline=newline)
    (aws / "credentials").write_text(keys, encoding, newline=newline)
    env = {"AWS_PROFILE": "my lake", "AWS_ENDPOINT_URL": None}
    assert gopfs.cat(keyless.uri(), "a.txt", env=env) == b"hello"
    assert not decoy.requests()


def test_minio_accepts_a_role_assumed_with_a_source_profile(keyless, aws, gopfs):
    role = f"role_arn = {ARN}\nsource_profile = base\nregion = {REGION}"
    (aws / "config").write_text(f"[default]\n{role}\n")
    keys = f"[base]\naws_access_key_id = {KEY}\naws_secret_access_key = "
    (aws / "credentials").write_text(keys + SECRET)
    assert gopfs.cat(keyless.uri(), "a.txt") == b"hello"
    (aws / "credentials").write_text(keys + "wrong")
    assert f"cannot assume the role {ARN}" in gopfs("ls", keyless.uri(), status=1).stderr


def test_the_environment_comes_before_the_profile(store, aws, gopfs):
    (aws / "credentials").write_text("[default]\naws_access_key_id=a\naws_secret_access_key=b\n")
    gopfs("ls", VIDEO)
    assert set(signers(store)) == {("a", None)}
    env = {"AWS_ACCESS_KEY_ID": "c\n", "AWS_SECRET_ACCESS_KEY": "d", "AWS_SESSION_TOKEN": "e"}
    gopfs("ls", VIDEO, env=env)
    assert set(signers(store)) == {("c", "e")}


@pytest.mark.parametrize(
    ("config", "env", "cause"),
    [
        ("", {}, "--no-sign-request"),
        ("", {"AWS_PROFILE": "typo"}, 'no AWS profile named "typo"'),
        ("", {"AWS_ACCESS_KEY_ID": "hush"}, "secret access key is missing"),
        ("", {"AWS_ACCESS_KEY_ID": "a", "AWS_SECRET_ACCESS_KEY": "hush\nX: y"}, "control"),
        ("region = a/b", {}, "not the name of a region"),
        ("s3 =\n addressing_style = host", {}, "not auto, path or virtual"),
        ("sso_session = work", {}, "SSO"),
        (f"role_arn = {ARN}\nsource_profile = default", {}, "circle"),
        ("credential_process = echo hush; echo hush >&2; exit 3", {}, "status 3"),
        ("credential_process = echo hush", {}, "not a JSON object"),
        ("credential_process = yes hush", {}, "more than 1 MiB"),
        ("credential_process = sleep 600", {}, "deadline"),
        (f"credential_process = echo '{issued('a', -5)}'", {}, "expired"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_bad_settings_are_one_clear_line(store, aws, gopfs, config, env, cause):
    (aws / "config").write_text(f"[default]\n{config}\n")
    timeout = 0.3 if cause == "deadline" else 30
    (line,) = gopfs("ls", VIDEO, "--timeout", timeout, status=1, env=env).stderr.splitlines()
    assert cause in line
    assert "hush" not in line
    assert not store.requests()


def test_a_credential_process_runs_again_only_when_its_keys_expire(store, aws, mount):
    answer, runs = aws / "the answer", aws / "runs"
    command = f'echo >> {runs}; cat "{answer}"'
    (aws / "config").write_text(f"[default]\ncredential_process = {command}\n")
    answer.write_text(issued("first", 3, "SessionToken"))
    expiry = time.time() + 3
    mounted = mount(VIDEO)
    assert set(signers(store)) == {("first", "first-token")}

    answer.write_text("broken")
    time.sleep(max(expiry - time.time(), 0))
    assert failure_of(mounted / "gops/10.mp4") == "EACCES"
    answer.write_text(issued("second", 3600, "SessionToken"))
    runs.write_text("")
    for number in (10, 30, 50):
        (mounted / f"gops/{number}.mp4").read_bytes()
    assert set(signers(store)) == {("second", "second-token")}
    assert runs.read_text() == "\n"


def test_keys_that_were_rotated_in_the_file_are_picked_up(store, aws, mount):
    keys = "[default]\naws_secret_access_key = s\naws_access_key_id = "
    (aws / "credentials").write_text(keys + "old")
    mounted = mount(VIDEO)
    (aws / "credentials").write_text(keys + "new")
    store.set(needs={"Authorization": "=new/"}, refusal=s3_error(400, "ExpiredToken"))
    (mounted / "gops/30.mp4").read_bytes()
    assert signers(store)[:2] == [("old", None), ("new", None)]


def test_web_identity(store, aws, faulty, gopfs):
    fields = {"AccessKeyId": "web", "SecretAccessKey": "s", "SessionToken": "t" * 3000}
    fields["Expiration"] = in_seconds(3600)
    inside = "".join(f"<{name}>{value}</{name}>" for name, value in fields.items())
    sts = faulty(
        script=[503], canned={"/": {"body": f"<R><Credentials>{inside}</Credentials></R>"}}
    )
    (aws / "token").write_text("a.b+c=\n")
    env = {"AWS_ENDPOINT_URL_STS": sts.base, "AWS_ROLE_ARN": ARN}
    env["AWS_WEB_IDENTITY_TOKEN_FILE"] = aws / "token"
    gopfs.cat(VIDEO, "gops/30.mp4", env=env)
    assert set(signers(store)) == {("web", "t" * 3000)}
    _, request = sts.requests()
    form = parse_qs(request["body"])
    assert form["Action"] == ["AssumeRoleWithWebIdentity"]
    assert (form["RoleArn"], form["WebIdentityToken"]) == ([ARN], ["a.b+c="])

    sts.set(faults=[s3_error(400, "InvalidIdentityToken")])
    assert "InvalidIdentityToken" in gopfs("ls", VIDEO, status=1, env=env).stderr


def test_a_containers_keys_are_renewed_before_they_expire(store, aws, faulty, mount):
    agent = faulty()
    (aws / "token").write_text("ticket\n")
    env = {"AWS_CONTAINER_CREDENTIALS_FULL_URI": agent.url("keys")}
    env["AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"] = aws / "token"
    answers = [{"body": issued("first", 5)}, {"body": issued("second")}]
    agent.set(needs={"Authorization": "ticket"}, canned={"/keys": answers})
    mounted = mount(VIDEO, env=env)
    assert signers(store)[0] == ("first", "first-token")
    time.sleep(3.1)
    (mounted / "gops/30.mp4").read_bytes()
    assert set(signers(store)) == {("second", "second-token")}
    assert len(agent.requests()) == 2


@pytest.mark.parametrize("session", [{"body": "ticket"}, {"status": 405}], ids=["v2", "v1"])
def test_an_instance_role_unless_it_is_disabled(store, faulty, gopfs, session):
    answers = {"/latest/api/token": session, ROLES: {"body": "reader\n"}}
    service = faulty(canned={**answers, f"{ROLES}reader": {"body": issued("ec2")}})
    env = {"AWS_EC2_METADATA_SERVICE_ENDPOINT": service.base}
    gopfs("ls", VIDEO, status=1, env={**env, "AWS_EC2_METADATA_DISABLED": "True"})
    assert not service.requests()

    gopfs.cat(VIDEO, "gops/30.mp4", env={**env, "AWS_EC2_METADATA_DISABLED": None})
    assert set(signers(store)) == {("ec2", "ec2-token")}
    sent = [(r["method"], r["headers"].get("x-aws-ec2-metadata-token")) for r in service.requests()]
    assert sent == [("PUT", None), *[("GET", session.get("body"))] * 2]
