// Package hostroot says what a box with no image sees of its host.
package hostroot

import "github.com/bailey-runtime/bailey/internal/boot"

// Dirs are the host's system directories. A box sees those that exist,
// read-only, at the same paths.
var Dirs = []string{"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32"}

// Path is a box's default PATH.
const Path = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:" + boot.BinDir

// Etc holds glob patterns for the part of /etc that a box sees. It is a list of
// what is known to be harmless: the rest may hold keys or credentials.
var Etc = []string{
	// Programs and libraries.
	"/etc/alternatives", "/etc/ld.so.cache", "/etc/ld.so.conf", "/etc/ld.so.conf.d", "/etc/ld-musl-*.path",
	// Public certificates.
	"/etc/ssl/certs", "/etc/ssl/cert.pem", "/etc/ssl/ca-bundle.pem", "/etc/ca-certificates/extracted",
	"/etc/pki/ca-trust/extracted", "/etc/pki/java", "/etc/pki/tls/cert.pem",
	"/etc/pki/tls/certs/ca-bundle.crt", "/etc/pki/tls/certs/ca-bundle.trust.crt", "/etc/crypto-policies",
	// Tables.
	"/etc/localtime", "/etc/timezone", "/etc/locale.alias", "/etc/os-release", "/etc/debian_version",
	"/etc/protocols", "/etc/services", "/etc/mime.types", "/etc/terminfo", "/etc/fonts",
	// Languages.
	"/etc/python3*", "/etc/perl", "/etc/java", "/etc/java-*", "/etc/maven/m2.conf", "/etc/maven/logging",
	"/etc/clang",
}

// Covered holds glob patterns for places inside Dirs and Etc where tools keep
// credentials or live state. A box sees them empty.
var Covered = []string{
	"/usr/local/etc", "/usr/local/var", "/usr/etc/npmrc", "/usr/pip.conf", "/usr/local/pip.conf",
	"/usr/local/ssl/private", "/usr/local/cargo/credentials*",
	"/etc/perl/CPAN", "/etc/java-*/management",
}
