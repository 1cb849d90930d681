package patch

import (
	"bytes"
	"compress/zlib"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/ascii85"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"io"
	"strconv"
	"strings"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/base/words"
)

// maxBinary bounds what a few compressed bytes may unfold to.
const maxBinary = 64 << 20

// binaryChange is the forward half of a "GIT binary patch".
type binaryChange struct {
	// before and after are the file's object names, as the index line gives them.
	before, after string
	// isDelta means that the payload is instructions to copy and insert, not the new file.
	isDelta  bool
	size     int // of the payload
	deflated []byte
}

// binaryPatch reads from the line "GIT binary patch" on. index is "OLD..NEW".
func (r *reader) binaryPatch(index string) (*binaryChange, error) {
	change := &binaryChange{}
	change.before, change.after, _ = strings.Cut(index, "..")
	if change.before == "" || change.after == "" {
		return nil, r.fail("no index line says which file it is for").WithHint(binaryHint)
	}
	r.at++
	if !r.startsWith("literal ") && !r.startsWith("delta ") {
		return nil, r.fail("expected literal or delta").WithHint(binaryHint)
	}
	kind, size, _ := strings.Cut(r.lines[r.at], " ")
	n, err := strconv.ParseUint(size, 10, 63)
	if err != nil {
		return nil, r.fail("its size is not a number").WithHint(binaryHint)
	}
	if n > maxBinary {
		return nil, binaryTooLarge()
	}
	change.isDelta = kind == "delta"
	change.size = int(n)
	// The reverse half, after the empty line, is passed over like any text between files.
	for r.at++; !r.done() && r.lines[r.at] != ""; r.at++ {
		decoded, ok := decodeLine(r.lines[r.at])
		if !ok {
			return nil, r.fail("it is not git's base 85").WithHint(binaryHint)
		}
		change.deflated = append(change.deflated, decoded...)
	}
	return change, nil
}

const binaryHint = "Send what git diff --binary prints, unchanged."

func binaryTooLarge() error {
	return fault.New(fault.TooLarge, "A binary patch unfolds to more than %s", words.Size(maxBinary)).
		WithHint("Apply it with git apply, through bash.")
}

// decodeLine reads a letter that counts the bytes, and then base 85 in git's own digits.
func decodeLine(line string) ([]byte, bool) {
	const letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	const digits = "0123456789" + letters + "!#$%&()*+-;<=>?@^_`{|}~"
	count := strings.IndexByte(letters, line[0]) + 1
	groups := (count + 3) / 4
	if count == 0 || len(line) != 1+5*groups {
		return nil, false
	}
	standard := []byte(line[1:])
	for i, digit := range standard {
		value := strings.IndexByte(digits, digit)
		if value < 0 {
			return nil, false
		}
		standard[i] = '!' + byte(value)
	}
	decoded := make([]byte, 4*groups)
	_, _, err := ascii85.Decode(decoded, standard, true)
	return decoded[:count], err == nil
}

func (c *binaryChange) apply(old []byte) ([]byte, error) {
	if !isObject(old, c.before) {
		return nil, fault.New(fault.Invalid, "the binary patch was made for other contents than the file has").
			WithHint("It may be applied already.")
	}
	data, ok := c.inflate()
	if ok && c.isDelta {
		_, size, _ := deltaSizes(data)
		if size > maxBinary {
			return nil, binaryTooLarge()
		}
		data, ok = applyDelta(old, data)
	}
	if !ok || !isObject(data, c.after) {
		return nil, fault.New(fault.Invalid, "the binary patch is damaged").WithHint(binaryHint)
	}
	return data, nil
}

func (c *binaryChange) inflate() ([]byte, bool) {
	stream, err := zlib.NewReader(bytes.NewReader(c.deflated))
	if err != nil {
		return nil, false
	}
	data := make([]byte, c.size)
	_, err = io.ReadFull(stream, data)
	return data, err == nil
}

// isObject reports whether git gives data that name, which may be abbreviated. A name
// of zeros stands for no file.
func isObject(data []byte, name string) bool {
	if strings.Trim(name, "0") == "" {
		return len(data) == 0
	}
	digest := sha1.New()
	if len(name) > 2*sha1.Size {
		digest = sha256.New()
	}
	fmt.Fprintf(digest, "blob %d\x00", len(data))
	digest.Write(data)
	return strings.HasPrefix(hex.EncodeToString(digest.Sum(nil)), name)
}

// deltaSizes reads the two sizes that a delta starts with. steps is nil if it has none.
func deltaSizes(delta []byte) (oldSize, newSize uint64, steps []byte) {
	oldSize, first := binary.Uvarint(delta)
	if first <= 0 {
		return 0, 0, nil
	}
	newSize, second := binary.Uvarint(delta[first:])
	if second <= 0 {
		return 0, 0, nil
	}
	return oldSize, newSize, delta[first+second:]
}

// applyDelta follows the format of git's pack files.
func applyDelta(old, delta []byte) ([]byte, bool) {
	const copyFlag = 0x80
	oldSize, newSize, steps := deltaSizes(delta)
	if steps == nil || oldSize != uint64(len(old)) {
		return nil, false
	}
	out := make([]byte, 0, newSize)
	for len(steps) > 0 {
		op := int(steps[0])
		steps = steps[1:]
		var piece []byte
		switch {
		case op&copyFlag != 0:
			piece, steps = copiedPiece(old, op, steps)
		case op <= len(steps):
			piece, steps = steps[:op], steps[op:]
		}
		if len(piece) == 0 || uint64(len(out)+len(piece)) > newSize {
			return nil, false
		}
		out = append(out, piece...)
	}
	return out, uint64(len(out)) == newSize
}

// copiedPiece reads the operands of a copy: op has a bit for each of the four bytes of
// the offset, and the three of the length, that is written out. piece is nil if they are wrong.
func copiedPiece(old []byte, op int, steps []byte) (piece, rest []byte) {
	var operands [8]byte
	for bit := range 7 {
		if op&(1<<bit) == 0 {
			continue
		}
		if len(steps) == 0 {
			return nil, nil
		}
		operands[bit] = steps[0]
		steps = steps[1:]
	}
	offset := uint64(binary.LittleEndian.Uint32(operands[:4]))
	length := uint64(binary.LittleEndian.Uint32(operands[4:]))
	if length == 0 {
		length = 1 << 16
	}
	if offset+length > uint64(len(old)) {
		return nil, nil
	}
	return old[offset : offset+length], steps
}
