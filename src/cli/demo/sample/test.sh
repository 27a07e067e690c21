#!/bin/sh
# Runs every file in tests/.
failures=0

expect() {
    name=$1 wanted=$2
    shift 2
    got=$(sh cart.sh "$@" 2>&1)
    if [ "$got" = "$wanted" ]; then
        echo "ok    $name"
    else
        echo "FAIL  $name: expected '$wanted', got '$got'"
        failures=$((failures + 1))
    fi
}

for file in tests/*.sh; do . "./$file"; done
[ "$failures" -eq 0 ]
