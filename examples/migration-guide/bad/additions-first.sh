cat > MIGRATING.md <<'GUIDE'
# Upgrading to version 3

You can now give `refund()` a reason [CHANGES.md:3].

Convert the amounts that you give to `charge()` to cents [CHANGES.md:5].
GUIDE
