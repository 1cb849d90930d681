// Package index makes repeated searches of a large tree fast. The answer is always
// that of a scan: the index only says which text need not be read.
//
// A tree.Catalog holds the names, and forgets what is known of a file at any event on
// it. This package notes on each file a record of its pieces.
//
// A piece is a run of whole lines of about 32 KiB, or all of a smaller file.
//
// A gram is four adjacent bytes. Each is taken as it is and in lower case.
//
// A piece's signature has a bit set for the hash of each of its grams. It is made just
// wide enough to stay about a third full, so repetitive text takes little room.
//
// A segment holds 64 signatures of one width, each as a column: word r has bit r of
// them all. So one look-up asks 64 pieces about a gram.
//
// A query is the grams that every match of an expression must have, joined by AND and
// OR. A piece is read only if its signature passes the query.
//
// A digest packs the columns of all that is in a directory, so that a search
// can pass over it at a glance.
//
// A round is the work of the one background goroutine: it lists the directories that
// the catalog lacks, frees the columns of files that have changed, and makes records
// for the files that have none.
//
// Locks: Index.mu and the store's lock are leaves.
package index
