#!/bin/bash
# embed.sh NAME.bt...: prints C that defines the table of tool.h with these scripts.
set -euo pipefail

echo '#include "run/tool.h"'
echo 'const struct tool tools[] = {'
for path; do
	echo "{ \"$(basename "$path" .bt)\","
	sed -E 's/["\\?]/\\&/g; s/.*/"&\\n"/' "$path"
	echo '},'
done
echo '{} };'
