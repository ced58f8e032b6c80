#!/bin/sh
passed=0
check() {
	got=$(sh slug.sh "$1")
	[ "$got" = "$2" ] || { echo "slug of '$1' is '$got', not '$2'"; exit 1; }
	passed=$((passed + 1))
}
check 'Hello, World!' hello-world
check '  The Walled Yard ' the-walled-yard
echo "$passed passed"
