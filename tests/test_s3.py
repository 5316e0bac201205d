"""S3 sources, against MinIO, and against a mock for what MinIO never does."""

import hashlib
import json
import os

import pytest

from harness.media import framemd5, gop_files
from harness.minio import KEY, SECRET
from harness.network import all_that_is_kept, failure_of, noisy_video, random_file, s3_error

pytest_plugins = ["harness.minio", "harness.network"]

ODD_KEYS = [
    "dt=2026-01-01/a=b",
    "one+two/c++",
    "this&that/a&b=c",
    "two words/ a  b ",
    "café/日本語",
    "100%/%41%2F",
    "what?/#1",
    "<'\">/~!$(*),;:@[]{}|^`",
]


def mock_env(server):
    return {
        "AWS_ENDPOINT_URL": server.base,
        "AWS_ACCESS_KEY_ID": "key",
        "AWS_SECRET_ACCESS_KEY": "secret",
    }


def listing(inside):
    return {"body": f"<ListBucketResult>{inside}</ListBucketResult>"}


def test_a_pack_on_s3_is_exact(bucket, gopfs, mount, tmp_path):
    pack = gopfs.pack(tmp_path / "a.video", noisy_video())
    mounted = mount(bucket.put("dt=1/a b+c.video", pack))
    assert framemd5(*gop_files(mounted / "000000")[:8]) == framemd5(noisy_video())[:32]
    assert (mounted / "000000/video.mp4").read_bytes() == noisy_video().read_bytes()


@pytest.mark.parametrize("listed_first", [True, False])
def test_odd_keys_are_listed_and_read(bucket, mount, listed_first):
    bucket.put_all({f"a+b c/{key}": key.encode() for key in ODD_KEYS})
    mounted = mount(bucket.uri("a+b c/"))
    if listed_first:
        found = [str(path.relative_to(mounted.path)) for path in mounted.path.glob("[!.]*/*")]
        assert sorted(found) == sorted(ODD_KEYS)
    assert [(mounted / key).read_text() for key in ODD_KEYS] == ODD_KEYS


def test_a_prefix_of_more_than_a_page_costs_its_pages(bucket, mount):
    names = [f"{number:04}+.txt" for number in range(1010)]
    bucket.put_all({f"many/{name}": b"" for name in names})
    mounted = mount(bucket.uri("many/"))
    assert sorted(set(os.listdir(mounted)) - {".gopfs"}) == names
    assert mounted.stats()["requests"] <= 3


def test_an_empty_bucket_and_an_empty_object(bucket, mount, mount_urls):
    assert set(os.listdir(mount(bucket.uri()))) <= {".gopfs"}
    assert (mount_urls(bucket.put("empty", b"")) / "empty").read_bytes() == b""


@pytest.mark.parametrize("name", ["a.mp4", "a.video"])
def test_an_empty_object_is_no_video(bucket, gopfs, name):
    assert "empty" in gopfs("cat", bucket.put(name, b""), "gops/0.mp4", status=1).stderr


@pytest.mark.parametrize(
    ("key", "env", "code"),
    [
        ("a.mp4", {"AWS_SECRET_ACCESS_KEY": "wrong"}, "SignatureDoesNotMatch"),
        ("", {"AWS_SECRET_ACCESS_KEY": "wrong"}, "SignatureDoesNotMatch"),
        ("a.mp4", {"AWS_ACCESS_KEY_ID": "nobody"}, "InvalidAccessKeyId"),
        ("b.mp4", {}, "NoSuchKey"),
    ],
)
def test_s3s_code_reaches_the_message(bucket, gopfs, key, env, code):
    bucket.put("a.mp4", b"x")
    (line,) = gopfs("ls", bucket.uri(key), status=1, env=env).stderr.splitlines()
    assert bucket.uri(key) in line
    assert code in line


def test_a_missing_or_misspelt_bucket(bucket, gopfs):
    assert "NoSuchBucket" in gopfs("ls", f"s3://{bucket.name}-not/", status=1).stderr
    message = gopfs("ls", "s3://key:hush@bucket/a.mp4", status=1).stderr
    assert "bucket name" in message
    assert "hush" not in message


def test_no_sign_request_reads_public_buckets_only(bucket, gopfs):
    uri = bucket.put("a.mp4", noisy_video())
    assert "AccessDenied" in gopfs("ls", uri, "--no-sign-request", status=1).stderr
    rule = {"Effect": "Allow", "Principal": "*", "Action": "s3:GetObject"}
    rule["Resource"] = f"arn:aws:s3:::{bucket.name}/*"
    policy = json.dumps({"Version": "2012-10-17", "Statement": [rule]}).encode()
    bucket.minio.request("PUT", f"/{bucket.name}", policy, "policy=")
    env = {"AWS_SECRET_ACCESS_KEY": "wrong"}
    assert gopfs.cat(uri, "video.mp4", "--no-sign-request", env=env) == noisy_video().read_bytes()


def test_virtual_host_style(bucket, gopfs, faulty):
    bucket.put("a=b/c.txt", b"hello")
    env = {"GOPFS_S3_ADDRESSING_STYLE": "virtual"}
    env["AWS_ENDPOINT_URL"] = f"http://localhost:{bucket.minio.port}/"
    assert gopfs.cat(bucket.uri(), "a=b/c.txt", env=env) == b"hello"

    server = faulty()
    env["AWS_ENDPOINT_URL"] = f"http://localhost:{server.port}"
    gopfs.cat("s3://lake/a.mp4", "meta.json", env=env)
    headers = server.requests()[0]["headers"]
    assert headers["host"] == f"lake.localhost:{server.port}"
    assert headers["x-amz-content-sha256"] == hashlib.sha256().hexdigest()


def test_minio_corrects_a_wrong_region(bucket, gopfs):
    bucket.put("a.txt", b"hello")
    assert gopfs.cat(bucket.uri(), "a.txt", env={"AWS_REGION": "ap-south-1"}) == b"hello"


@pytest.mark.parametrize(
    "refusal",
    [
        {"status": 301, "headers": {"x-amz-bucket-region": "eu-north-1"}},
        {"status": 307, "headers": {"x-amz-bucket-region": "eu-north-1", "Location": "/no"}},
        s3_error(400, "AuthorizationHeaderMalformed", "<Region>eu-north-1</Region>"),
    ],
)
def test_a_wrong_region_costs_one_request(faulty, gopfs, refusal):
    server = faulty(needs={"Authorization": "/eu-north-1/s3/"}, refusal=refusal)
    (server.root / "lake").symlink_to(".")
    gopfs.cat("s3://lake/a.mp4", "gops/30.mp4", env=mock_env(server))
    right = ["eu-north-1" in request["headers"]["authorization"] for request in server.requests()]
    assert right[:3] == [False, True, True]
    assert all(right[1:])


def test_a_redirect_from_s3_carries_no_signature_elsewhere(faulty, gopfs):
    store = faulty()
    front = faulty(faults=[{"status": 307, "headers": {"Location": store.url("a.mp4")}}])
    gopfs.cat("s3://lake/a.mp4", "meta.json", env={**mock_env(front), "AWS_SESSION_TOKEN": "t"})
    names = {name for request in store.requests() for name in request["headers"]}
    assert "range" in names
    assert not names & {"authorization", "x-amz-security-token"}


@pytest.mark.parametrize("through_listing", [False, True])
def test_a_replaced_object_is_stale(bucket, mount, tmp_path, through_listing):
    uri = bucket.put("a.mp4", noisy_video())
    mounted = mount(bucket.uri() if through_listing else uri)
    gops = mounted / ("a.mp4/gops" if through_listing else "gops")
    (gops / "10.mp4").read_bytes()
    bucket.put("a.mp4", random_file(tmp_path / "other", noisy_video().stat().st_size))
    assert failure_of(gops / "30.mp4") == "ESTALE"


def test_keys_reach_no_log_json_or_cache(bucket, mount):
    mounted = mount(bucket.put("a.mp4", noisy_video()), disk_cache="10M")
    (mounted / "gops/10.mp4").read_bytes()
    bucket.delete("a.mp4")
    assert failure_of(mounted / "gops/30.mp4") == "ESTALE"
    assert "NoSuchKey" in mounted.log
    kept = all_that_is_kept(mounted) + (mounted / "meta.json").read_bytes()
    assert KEY.encode() not in kept
    assert SECRET.encode() not in kept


def test_a_listing_is_decoded_only_if_it_says_that_it_is_encoded(faulty, gopfs):
    entry = "<Contents><Key>a+b%21&amp;</Key><Size>1</Size></Contents>"
    server = faulty(script=[503], canned={"/lake": listing(entry)})
    assert "a+b%21&" in gopfs("ls", "s3://lake/", env=mock_env(server)).stdout
    server.set(canned={"/lake": listing(f"{entry}<EncodingType>url</EncodingType>")})
    assert "a b!&" in gopfs("ls", "s3://lake/", env=mock_env(server)).stdout


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ({"body": "<html><p>Welcome</p></html>"}, "no listing"),
        ({"body": ""}, "not the XML"),
        ({"body": "<ListBucketResult><Contents>"}, "not the XML"),
        ({"body": "<!DOCTYPE a [<!ENTITY b 'c'>]><ListBucketResult/>"}, "not the XML"),
        (listing("<Contents><Key>a</Key><Size>-1</Size></Contents>"), "without a key or a size"),
        (listing("<IsTruncated>true</IsTruncated>"), "cuts the listing short"),
        (listing(" " * 9_000_000), "longer than"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_listing_is_an_error(faulty, gopfs, reply, cause):
    server = faulty(canned={"/lake": reply})
    assert cause in gopfs("ls", "s3://lake/", status=1, env=mock_env(server)).stderr
