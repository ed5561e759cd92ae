import pytest

from threeclocks.sandbox.resident.overlay import is_on_plain_overlay

OVERLAY = "1 0 0:1 / / rw - overlay overlay rw,lowerdir=/l,upperdir=/u,workdir=/w"
FUSE = "1 0 0:1 / / rw master:1 - fuse.fuse-overlayfs fuse-overlayfs rw,user_id=0"


def volume(point):
    return f"{OVERLAY}\n2 1 8:1 /v {point} rw - ext4 /dev/sda1 rw"


@pytest.mark.parametrize(
    ("top", "mountinfo", "redirects_by_default", "expected"),
    [
        ("/app", OVERLAY, False, True),
        ("/app", FUSE, True, True),
        ("/app", "1 0 8:1 / / rw - btrfs /dev/sda1 rw", False, False),
        ("/app", OVERLAY, True, False),
        ("/app", f"{OVERLAY},redirect_dir=on", False, False),
        ("/app", f"{OVERLAY},redirect_dir=off", True, True),
        ("/app", f"{OVERLAY},index=on", False, False),
        ("/app", volume("/apple"), False, True),
        ("/app", volume("/app"), False, False),
        ("/app", volume("/app/data"), False, False),
        ("/app/src", volume("/app"), False, False),
        ("/my app", volume(r"/my\040app/data"), False, False),
        ("/", volume("/etc/hosts"), False, False),
    ],
)
def test_old_folders_are_trusted_only_where_every_change_below_renews_them(
    top, mountinfo, redirects_by_default, expected
):
    assert is_on_plain_overlay(top, mountinfo, redirects_by_default) is expected
