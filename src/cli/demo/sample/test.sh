#!/bin/sh
# Runs every file in tests/, or the one that is named.
failures=0

expect() {
    name=$1 wanted=$2
    shift 2
    got=$(sh "$@" 2>&1)
    if [ "$got" = "$wanted" ]; then
        echo "ok    $name"
    else
        echo "FAIL  $name: expected '$wanted', got '$got'"
        failures=$((failures + 1))
    fi
}

for file in tests/${1:-*}.sh; do . "./$file"; done
[ "$failures" -eq 0 ]
