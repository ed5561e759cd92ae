cat > MIGRATING.md <<'GUIDE'
# Upgrading to version 3

Convert the amounts that you give to `charge()` to cents [CHANGES.md:5].

Remove `retry=True`, since calls are always retried [CHANGES.md:6].

You can now give `refund()` a reason [CHANGES.md:3].
GUIDE
