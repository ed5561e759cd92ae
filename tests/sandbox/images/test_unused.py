"""Which images `clean --images` removes. The engine is a stand-in, so no real image is at risk."""

from tests.runner.trials import write_task
from threeclocks.sandbox.images.bases import bundled_tag
from threeclocks.sandbox.images.recipe import read_recipe
from threeclocks.sandbox.images.unused import record_use, remove_unused_images
from threeclocks.spec.task import load_task


class ListingEngine:
    def __init__(self, *rows):
        keys = ("Id", "ParentId", "RepoTags", "Size")
        self.listed, self.removed = [dict(zip(keys, row, strict=True)) for row in rows], []

    def images(self, all):
        return self.listed

    def containers(self, all):
        return [{"ImageID": "running"}]

    def remove_image(self, tag):
        self.removed.append(tag)


def test_only_our_images_that_nothing_uses_go_and_shared_layers_count_once(tmp_path, monkeypatch):
    monkeypatch.setenv("THREECLOCKS_CACHE", str(tmp_path / "cache"))
    for name in ("used", "edited", "deleted"):
        task = load_task(write_task(tmp_path / name), name)
        record_use(read_recipe(task), f"threeclocks-task:{name}")
    (tmp_path / "edited/workspace/note.txt").write_text("changed")
    (tmp_path / "deleted/task.toml").unlink()
    engine = ListingEngine(
        ("python", "", [bundled_tag("python")], 100),
        ("shared", "python", ["threeclocks-dependencies:shared"], 150),
        ("used", "shared", ["threeclocks-task:used"], 151),
        ("edited", "shared", ["threeclocks-task:edited"], 152),
        ("step", "python", [], 110),
        ("old", "step", ["threeclocks-dependencies:old"], 140),
        ("deleted", "old", ["threeclocks-task:deleted"], 145),
        ("running", "python", ["threeclocks-task:running"], 101),
        ("theirs", "", ["shop:latest"], 900),
        ("retagged", "python", ["threeclocks-task:retagged", "mine:kept"], 120),
    )
    gone = ["threeclocks-task:deleted", "threeclocks-task:edited", "threeclocks-dependencies:old"]
    assert remove_unused_images(engine, dry_run=True) == (gone, 45 + 2)
    assert engine.removed == []
    assert remove_unused_images(engine, dry_run=False) == (gone, 47)
    assert engine.removed == gone
