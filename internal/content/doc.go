// Package content gathers the packages that turn a file's bytes into what a model
// can read, and back. They are given bytes or a reader, and know nothing of the
// workspace.
//
//   - textfile converts between encodings without loss, and reads a file in pages.
//   - picture checks an image and scales it to a size that providers accept.
//   - notebook reads a Jupyter notebook as cells, and writes their sources back.
//   - pdf reads the text of pages, and draws those that have none.
//   - jsonl reads JSON Lines of any length in bounded memory.
//
// # Terms
//
// A codec is the encoding of one file, with its byte order mark (BOM). A label is
// a caller's name for an encoding, such as "shift_jis".
//
// Text is UTF-8. In text that will be written back, a byte that stands for no
// character is escaped: it is carried as a sequence that valid UTF-8 never holds,
// so that no edit can match it and encoding restores it. In text for display it
// becomes U+FFFD.
//
// A page is the part of a file that one call reads. It never ends inside a character.
// To read_file's page argument, it is a page of a PDF or a cell of a notebook.
//
// A cell's source is its code or its Markdown. The file spells it as a JSON string,
// or as a list of strings, which are its elements.
package content
