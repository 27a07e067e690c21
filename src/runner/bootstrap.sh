# Runs in a login shell on a node, with the pipe on descriptors 3 and 4, and ends by becoming Reins.
first_path=$1 init=$2 folder=$3 version=$4 users_own=$5 name=$6 size=$7 timeout=$8
export PATH="$PATH:$first_path:$HOME/.cargo/bin:$HOME/.local/bin"
say() { printf '\nreins-node %s\n' "$*"; }
host=${SLURMD_NODENAME:-$HOSTNAME}
say host "$host" >&4
eval "$init" || { echo "the runner's init failed" >&2; exit 1; }
exec <&3 >&4 3<&- 4>&-
umask 022

# In a folder that all share, another user could have prepared ours.
is_own() { mkdir -p -m 700 "$1" && [ -O "$1" ] && [ -w "$1" ] && [ ! -L "$1" ]; }
if [ -n "$folder" ]; then
  folder=$(set -u; eval "printf %s \"${folder/#\~/\$HOME}\"") || exit 1
elif [ -n "$REINS_HOME" ]; then
  folder=$REINS_HOME/node
else
  folder=/var/tmp/reins-node-$UID
  is_own "$folder" 2>/dev/null || folder=/tmp/reins-node-$UID
fi
is_own "$folder" || { echo "$folder is not a folder of your own" >&2; exit 1; }
# Nodes may share the folder, on a file system whose locks hold only within one of them.
folder=$folder/$host
mkdir -p "$folder" || exit 1

start_any() {
  [ -O "$users_own" ] || users_own=
  for reins in "$folder/bin/$name" "$users_own" "$(command -v reins)"; do
    if [ -x "$reins" ] && [ "$("$reins" __node </dev/null 2>/dev/null)" = "$version" ]; then
      exec "$reins" __node "$folder" "$timeout"
    fi
  done
}
start_any
say lacks "$(uname -sm)"
# Another job may be bringing the binary, and this one is told when that is over.
read -r -t 3600 _ || exit 1
start_any

say send
mkdir -p "$folder/bin" && part=$(mktemp "$folder/bin/part.XXXXXX") || exit 1
if head -c "$size" >"$part" && [ "$(wc -c <"$part")" -eq "$size" ]; then
  chmod 700 "$part" && mv "$part" "$folder/bin/$name"
fi
rm -f "$part"
find "$folder/bin" -type f -mtime +7 ! -name "$name" -delete
start_any
"$folder/bin/$name" __node </dev/null >&2
rm -f "$folder/bin/$name"
say unfit
