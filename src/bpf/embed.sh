#!/bin/bash
# embed.sh SYMBOL FILE: prints C that defines SYMBOL as a struct bpf_image with FILE's bytes.
set -euo pipefail

echo '#include "bpf/image.h"'
echo 'static const _Alignas(8) unsigned char bytes[] = {'
od -An -v -tu1 "$2" | sed -E 's/[0-9]+/&,/g'
echo '};'
echo "const struct bpf_image $1 = { bytes, sizeof(bytes) };"
