#!/bin/sh
# Stands in for ssh: runs the command here, with a bare environment and the host's own name and temporary folder.
while [ "${1#-}" != "$1" ]; do shift; done
host=host-$(echo "$1" | tr . -)
shift
mkdir -p "/run/tmp/$host"
exec unshare --uts env -i PATH="$PATH" HOME="$HOME" TMPDIR="/run/tmp/$host" sh -c "hostname $host; $*"
