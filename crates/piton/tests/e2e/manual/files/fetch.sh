#!/bin/sh
# Fails the first time, and succeeds from then on.
test -e fetch-was-tried && exit 0
touch fetch-was-tried
exit 1
