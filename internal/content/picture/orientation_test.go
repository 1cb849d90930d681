package picture

import (
	"bytes"
	"encoding/binary"
	"image"
	"image/jpeg"
	"slices"
	"testing"

	"golang.org/x/image/draw"
)

// photograph is a black JPEG of 64x32 whose first stored corner is white.
func photograph(t *testing.T, order binary.AppendByteOrder, tag uint16) []byte {
	img := image.NewGray(image.Rect(0, 0, 64, 32))
	draw.Draw(img, image.Rect(0, 0, 16, 16), image.White, image.Point{}, draw.Src)
	var plain bytes.Buffer
	if err := jpeg.Encode(&plain, img, nil); err != nil {
		t.Fatal(err)
	}
	exif := []byte("Exif\x00\x00MM")
	if order == binary.LittleEndian {
		exif = []byte("Exif\x00\x00II")
	}
	exif = order.AppendUint32(order.AppendUint16(exif, 42), 8)
	exif = order.AppendUint16(exif, 2)
	for _, entry := range [][2]uint16{{0x0100, 7}, {0x0112, tag}} {
		exif = order.AppendUint32(order.AppendUint16(order.AppendUint16(exif, entry[0]), 3), 1)
		exif = order.AppendUint16(order.AppendUint16(exif, entry[1]), 0)
	}
	header := binary.BigEndian.AppendUint16([]byte("\xff\xd8\xff\xfe\x00\x03c\xff\xe1"), uint16(len(exif)+2))
	return slices.Concat(header, exif, plain.Bytes()[2:])
}

func TestOrientation(t *testing.T) {
	wide, tall := image.Pt(64, 32), image.Pt(32, 64)
	// The Exif standard names the corner at which the first stored pixel belongs.
	for tag, want := range map[uint16]struct{ size, corner image.Point }{
		1: {wide, image.Pt(4, 4)}, 2: {wide, image.Pt(60, 4)}, 3: {wide, image.Pt(60, 28)}, 4: {wide, image.Pt(4, 28)},
		5: {tall, image.Pt(4, 4)}, 6: {tall, image.Pt(28, 4)}, 7: {tall, image.Pt(28, 60)}, 8: {tall, image.Pt(4, 60)},
		9: {wide, image.Pt(4, 4)},
	} {
		for _, order := range []binary.AppendByteOrder{binary.BigEndian, binary.LittleEndian} {
			p, err := load(photograph(t, order, tag))
			if err != nil {
				t.Fatal(err)
			}
			img, err := jpeg.Decode(bytes.NewReader(p.Data))
			if err != nil {
				t.Fatal(err)
			}
			red, _, _, _ := img.At(want.corner.X, want.corner.Y).RGBA()
			if img.Bounds().Size() != want.size || p.Original != want.size || red < 0xe000 {
				t.Errorf("orientation %d, %v: %v, and the corner has red %#x", tag, order, img.Bounds(), red)
			}
		}
	}
}

func TestDamagedExifIsHarmless(t *testing.T) {
	whole := photograph(t, binary.BigEndian, 6)
	for at := range 60 {
		damaged := bytes.Clone(whole)
		damaged[at] ^= 0xff
		for _, file := range [][]byte{damaged, whole[:at]} {
			if o := orientationOf(file); o != upright && o != needsRightTurn {
				t.Errorf("damage at %d gave %d", at, o)
			}
		}
	}
}
