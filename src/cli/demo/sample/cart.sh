#!/bin/sh
# Prints the total of a cart, in cents.
# Usage: cart.sh FILE
# Each line of FILE is: NAME PRICE COUNT

total() {
    sum=0
    while read -r name price count; do
        sum=$((sum + price))
    done < "$1"
    echo "$sum"
}

total "$1"
