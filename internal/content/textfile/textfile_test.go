package textfile

import (
	"bytes"
	"context"
	"io"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"example.com/loomtools/internal/base/fault"
	_ "example.com/loomtools/internal/testkit/seed"
)

var labels = []string{"", "utf-8", "utf-16le", "utf-16be", "windows-1252", "koi8-r", "shift_jis", "euc-jp", "iso-2022-jp", "euc-kr", "gbk", "gb18030", "big5"}

func TestAnyBytesSurviveDecodeAndEncode(t *testing.T) {
	piece := rapid.OneOf(rapid.SliceOfN(rapid.Byte(), 1, 4), rapid.SliceOfN(rapid.ByteRange(0x80, 0xff), 1, 4),
		rapid.SampledFrom([][]byte{{0xd8, 0xd8}, {0xdc, 0xdc}, {0xf8, 0x80, 0x80}, {0x81, 0x30, 0x81, 0x30}, {0x88, 0x62}, {0xff, 0xfd}}))
	rapid.Check(t, func(t *rapid.T) {
		data := []byte(rapid.SampledFrom([]string{"", "", BOM, "\xff\xfe", "\xfe\xff"}).Draw(t, "bom"))
		data = append(data, bytes.Join(rapid.SliceOf(piece).Draw(t, "data"), nil)...)
		for _, label := range labels {
			c, err := Detect(data, label)
			if err != nil {
				t.Fatal(err)
			}
			text, err := c.Decode(data)
			if c.Name == "iso-2022-jp" && fault.Is(err, fault.Invalid) {
				continue // it has states, so damage cannot be carried through
			}
			if again, encodeErr := c.Encode(text); err != nil || encodeErr != nil || !bytes.Equal(again, data) {
				t.Fatalf("%s: got %x, %v, %v; want %x", c.Name, again, err, encodeErr, data)
			}
		}
	})
}

// readAll pages through data as a caller would, by line where it can.
func readAll(t *rapid.T, c Codec, data []byte) string {
	r := Range{MaxBytes: rapid.IntRange(1, 24).Draw(t, "bytes"), MaxLines: rapid.IntRange(0, 3).Draw(t, "lines")}
	room := rapid.IntRange(1, 40).Draw(t, "room")
	var all strings.Builder
	for range len(data) + 1 {
		page, err := c.ReadPage(context.Background(), bytes.NewReader(data), int64(len(data)), r)
		if err != nil {
			t.Fatal(err)
		}
		page = page.Shrink(room, 0)
		if line := 1 + strings.Count(all.String(), "\n"); page.Line != line || !utf8.ValidString(page.Text) {
			t.Fatalf("%s: line %d is %d: %q", c.Name, line, page.Line, page.Text)
		}
		if all.WriteString(page.Text); !page.More {
			return all.String()
		}
		if r.Line, r.Byte = page.NextLine(), 0; r.Line == 0 {
			r.Byte = page.End()
		}
	}
	t.Fatalf("%s: paging does not advance", c.Name)
	return ""
}

func TestPagingGivesTheFile(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pieces := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "\n", "\r\n", "é", "ж", "日本語", "表", "ｱ", "한", "😀", "\u0a0a", "\\"}), 0, 40).Draw(t, "text")
		for _, label := range labels {
			c, _ := Detect(nil, label)
			want := ""
			for _, piece := range pieces {
				if _, err := c.Encode([]byte(piece)); err == nil {
					want += piece
				}
			}
			data, err := Replace(nil, want, label)
			if err != nil {
				t.Fatal(err)
			}
			c, _ = Detect(data, label)
			if got := readAll(t, c, data); got != want {
				t.Fatalf("%s: got %q, want %q", c.Name, got, want)
			}
		}
	})
}

func TestPagingThroughDamagedUTF8(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(rapid.SampledFrom([]string{"a", "\n", "😀", "é", "\x80", "\xf0\x9f", "\xff"})).Draw(t, "text"), "")
		c, _ := Detect([]byte(BOM), "")
		if got, want := readAll(t, c, []byte(BOM+text)), string([]rune(text)); got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

func TestReplace(t *testing.T) {
	for _, c := range []struct{ name, old, content, label, want string }{
		{"CRLF stays", "a\r\n", "b\n", "", "b\r\n"},
		{"mixed endings do not", "a\r\nb\n", "c\n", "", "c\n"},
		{"content with a CR is verbatim", "a\r\n", "b\r\nc\n", "", "b\r\nc\n"},
		{"one BOM stays", BOM + "a", BOM + "b", "", BOM + "b"},
		{"UTF-16 stays", "\xfe\xff\x00\r\x00\n", "\n", "", "\xfe\xff\x00\r\x00\n"},
		{"utf-16 means either order", "\xfe\xff\x00a", "b", "utf-16", "\xfe\xff\x00b"},
		{"the other order has a BOM too", "\xfe\xff\x00a", "b", "utf-16le", "\xff\xfeb\x00"},
		{"becoming UTF-16 adds a BOM", "a", "b", "utf-16le", "\xff\xfeb\x00"},
		{"UTF-16 with no BOM gets none", "a\x00", "b", "utf-16le", "b\x00"},
		{"a legacy encoding", "\xe9", "è", "latin-1", "\xe8"},
	} {
		if got, err := Replace([]byte(c.old), c.content, c.label); err != nil || string(got) != c.want {
			t.Errorf("%s: got %q, %v; want %q", c.name, got, err, c.want)
		}
	}
	for label, says := range map[string]string{"": "not UTF-8", "windows-1252": "U+65E5", "klingon": "Unknown encoding"} {
		if _, err := Replace([]byte("\xe9"), "日", label); !fault.Is(err, fault.Invalid) || !strings.Contains(err.Error(), says) {
			t.Errorf("%q: got %v, want %q", label, err, says)
		}
	}
}

func TestNewReader(t *testing.T) {
	for _, data := range []string{"ab", BOM + "ab", "\xff\xfea\x00b\x00", "\x00a\x00b"} {
		if got, err := io.ReadAll(NewReader(strings.NewReader(data))); err != nil || string(got) != "ab" {
			t.Errorf("%q: got %q, %v", data, got, err)
		}
	}
}
