// Package tree stores a directory as content-addressed blobs, and brings it
// back. It trusts neither side: a directory may change while it is scanned,
// and a stored tree may have been made by an attacker.
//
// A tree keeps regular files, directories and symbolic links, with their
// names as bytes, the nine permission bits and the modification time. It drops
// owners, setuid, setgid and sticky bits, extended attributes, devices,
// sockets and FIFOs. Hard links become separate files.
//
// Times are kept so that make sees the same order of files after a restore.
// They live in the listings and not with the content, so touching a file
// changes the tree's ID but stores no content again, and [Compare] reports
// nothing. Equal IDs mean equal trees; only Compare can say that two differ.
//
// # Format, version 1
//
// A blob is 1 to 2^20 bytes, named by its SHA-256. Integers are big-endian.
//
// A stream is a byte string, named by a size (8 bytes) and a ref (32 bytes).
// An empty stream has the zero ref. Up to 2^20 bytes, the ref names the blob
// that holds them. A longer stream is cut into blobs of 2^20 bytes, the last
// one shorter if need be, and the ref names the concatenation of their digests.
//
// A listing is a stream of entries, in strictly rising byte order of name:
//
//	kind   1 byte    'f' file, 'd' directory, 'l' link
//	mode   2 bytes   at most 0777; 0777 for a link
//	mtime  8 bytes   signed nanoseconds since 1970
//	name   2 bytes of length, then 1 to 255 bytes: no NUL or '/', not "." or ".."
//	then, for a file, the size and ref of its content;
//	for a directory, the size and ref of its listing;
//	for a link, 2 bytes of length, then a target of 1 to 4095 bytes, with no NUL
//
// A tree's ID names its root blob:
//
//	"bailey-tree 1\n"
//	entries  8 bytes   files, directories and links, at every depth
//	files    8 bytes   files and links
//	bytes    8 bytes   the sum of the files' sizes
//	the size and ref of the top listing
//
// A reader stops as soon as a tree holds more than its root declares, so the
// totals can be trusted for a quota. A directory with no entries has the zero
// ID and no blob.
package tree
