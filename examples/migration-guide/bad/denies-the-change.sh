echo 'Do not convert to cents [CHANGES.md:5].' > MIGRATING.md
