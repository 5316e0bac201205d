"""Changes to a table's metadata that pypaimon can't make."""

import json

import fastavro

from harness.tables import read_snapshot, snapshot_ids


def edit_json(file, **members):
    file.write_text(json.dumps(json.loads(file.read_text()) | members))


def rewrite_avro(file, change, codec=None):
    """Write the file again after change(schema, records), and return its size."""
    with file.open("rb") as stream:
        reader = fastavro.reader(stream)
        schema, records = json.loads(reader.metadata["avro.schema"]), list(reader)
    change(schema, records)
    with file.open("wb") as stream:
        fastavro.writer(stream, schema, records, codec=codec or reader.codec)
    return file.stat().st_size


def edit_avro(file, change=lambda record: None, codec=None):
    """Write the file again, after `change` has seen each record."""
    rewrite_avro(file, lambda _, records: [change(record) for record in records], codec)


def manifests(path):
    """The files that list data files."""
    return [file for file in path.glob("manifest/manifest-*") if "-list-" not in file.name]


def edit_manifests(path, change=lambda entry: None, codec=None):
    """Rewrite all of manifest/, keeping the sizes in lists and snapshots true."""

    def size(name):
        return (path / "manifest" / name).stat().st_size

    for file in manifests(path):
        edit_avro(file, change, codec)
    for file in path.glob("manifest/index-manifest-*"):
        edit_avro(file, codec=codec)
    for file in path.glob("manifest/manifest-list-*"):
        edit_avro(file, lambda item: item.update(_FILE_SIZE=size(item["_FILE_NAME"])), codec)
    for file in [*path.glob("snapshot/snapshot-*"), *path.glob("tag/tag-*")]:
        snapshot = json.loads(file.read_text())
        lists = ("baseManifestList", "deltaManifestList")
        edit_json(file, **{f"{key}Size": size(snapshot[key]) for key in lists})


def change_fields(path, change):
    """Write a new schema, whose fields are change(fields), for the latest snapshot to use."""
    last = max(int(file.name.split("-")[1]) for file in path.glob("schema/schema-*"))
    schema = json.loads((path / f"schema/schema-{last}").read_text())
    fields = change(schema["fields"])
    highest = max(schema["highestFieldId"], *(field["id"] for field in fields))
    schema |= {"id": last + 1, "fields": fields, "highestFieldId": highest}
    (path / f"schema/schema-{last + 1}").write_text(json.dumps(schema))
    assert read_snapshot(path)["schemaId"] <= last
    edit_json(path / f"snapshot/snapshot-{snapshot_ids(path)[-1]}", schemaId=last + 1)
    return path / f"schema/schema-{last + 1}"
