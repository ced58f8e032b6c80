// Package blob keeps blobs by content hash, in one JetStream object store for
// each tenant. Every write to the bus is synced, so blobs travel in packs.
//
// Any client of a tenant can write to its store, and so nothing in it is
// believed. A blob is hashed when it is read, and a writer skips a blob only
// after this process, or an earlier one of the same user, has seen a sound copy
// of it. A reader that finds every copy of a blob unsound leaves an empty object
// "damaged1.<pack's name>" for each, and that pack is then checked again by all.
//
// # Format, version 1
//
// The bucket is "bailey-blobs-<tenant>". A pack is an object named
// "pack1.<unique>", written once. Its data is "bailey-pack 1\n" and then its
// blobs, concatenated and compressed with Zstandard. Its metadata "index"
// lists them in the same order, in standard base64: for each, the 32 bytes of
// its SHA-256 and then its size as 4 bytes, big-endian. A pack has 1 to 4096
// blobs, each of at most 1 MiB and together at most 8 MiB. Objects under other
// names are left alone.
//
// # Collection
//
// Writers and collectors announce themselves with empty objects named
// "writer1.<random>" and "collector1.<random>", and then list the bucket, so
// that of any two at least one sees the other.
//
//   - A collector deletes only packs that were in its first listing. It waits
//     for the writers in that listing to close before it asks what is live.
//   - A writer that sees a collector relies on no pack but its own. It stores
//     some blobs twice, and never waits.
//
// A holder renews its lock by compare-and-swap. Anyone may remove a lock that
// has gone 30 seconds, by the server's clock, without renewal. Its holder then
// fails at the next renewal, which a writer makes in Flush and a collector
// before each deletion.
package blob
