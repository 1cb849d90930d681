package picture

import (
	"bytes"
	"context"
	"image"
	"image/png"
	"testing"
)

func blank(t *testing.T, width, height int) []byte {
	var out bytes.Buffer
	if err := png.Encode(&out, image.NewNRGBA(image.Rect(0, 0, width, height))); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func load(data []byte) (*Picture, error) {
	return Load(context.Background(), bytes.NewReader(data), int64(len(data)))
}

func TestScaling(t *testing.T) {
	for _, c := range []struct{ from, to image.Point }{
		{image.Pt(MaxSide, 3), image.Pt(MaxSide, 3)},
		{image.Pt(40, 8000), image.Pt(10, MaxSide)},
		{image.Pt(9000, 1), image.Pt(MaxSide, 1)},
	} {
		p, err := load(blank(t, c.from.X, c.from.Y))
		if err != nil {
			t.Fatal(err)
		}
		config, err := png.DecodeConfig(bytes.NewReader(p.Data))
		if err != nil || image.Pt(config.Width, config.Height) != c.to || image.Pt(p.Width, p.Height) != c.to || p.Original != c.from {
			t.Errorf("%v became %dx%d, %v", c.from, config.Width, config.Height, err)
		}
	}
}

func TestDamage(t *testing.T) {
	data := blank(t, 9, 9)
	for n := 8; n < len(data); n++ {
		if _, err := load(data[:n]); !Sniff(data[:n]) || err == nil {
			t.Errorf("the first %d bytes pass for an image", n)
		}
	}
}

func TestTransparencyBecomesWhiteInJPEG(t *testing.T) {
	var p Picture
	if err := p.encode(image.NewNRGBA(image.Rect(0, 0, 8, 8)), true); err != nil {
		t.Fatal(err)
	}
	img, format, err := image.Decode(bytes.NewReader(p.Data))
	if err != nil || format != "jpeg" {
		t.Fatal(format, err)
	}
	if red, _, _, _ := img.At(4, 4).RGBA(); red < 0xf000 {
		t.Errorf("red is %#x", red)
	}
}
