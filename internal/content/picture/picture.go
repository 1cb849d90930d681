// Package picture prepares an image file for a model.
package picture

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	_ "image/gif" // registers the format
	"image/jpeg"
	"image/png"
	"io"

	"golang.org/x/image/draw"
	_ "golang.org/x/image/webp" // registers the format
)

const (
	// MaxSide is the longest side that every provider accepts.
	MaxSide = 2000
	// Providers take 5 MB of base64.
	maxEncoded = 3_700_000
	// These bound the memory that decoding takes.
	maxFile   = 32 << 20
	maxPixels = 50_000_000
)

// decoding admits one image at a time, which bounds memory across calls.
var decoding = make(chan struct{}, 1)

// Picture is an image that providers accept.
type Picture struct {
	MIMEType      string
	Data          []byte
	Width, Height int
	// Original is the size of the image in the file.
	Original image.Point
}

// Sniff reports whether a file that starts with head claims to be an image.
func Sniff(head []byte) bool {
	for _, magic := range []string{"\x89PNG\r\n\x1a\n", "\xff\xd8\xff", "GIF87a", "GIF89a"} {
		if bytes.HasPrefix(head, []byte(magic)) {
			return true
		}
	}
	return len(head) >= 12 && string(head[:4]) == "RIFF" && string(head[8:12]) == "WEBP"
}

// Load decodes the whole image, to be sure that it is sound, and scales it down
// if need be. The error says why the file cannot be shown.
func Load(f io.ReaderAt, size int64) (*Picture, error) {
	if size > maxFile {
		return nil, errors.New("an image over 32 MiB")
	}
	decoding <- struct{}{}
	defer func() { <-decoding }()
	data := make([]byte, size)
	if _, err := f.ReadAt(data, 0); err != nil {
		return nil, err
	}
	config, format, err := image.DecodeConfig(bytes.NewReader(data))
	if err != nil || config.Width == 0 || config.Height == 0 {
		return nil, errors.New("a damaged image")
	}
	if int64(config.Width)*int64(config.Height) > maxPixels {
		return nil, fmt.Errorf("an image of %dx%d pixels, too many to decode", config.Width, config.Height)
	}
	img, _, err := image.Decode(bytes.NewReader(data))
	if err != nil {
		return nil, errors.New("a damaged image")
	}
	original := image.Pt(config.Width, config.Height)
	p := &Picture{MIMEType: "image/" + format, Data: data, Width: original.X, Height: original.Y, Original: original}
	lossy := format == "jpeg"
	side := MaxSide
	for max(p.Width, p.Height) > MaxSide || len(p.Data) > maxEncoded {
		if err := p.encode(shrink(img, side), lossy); err != nil {
			return nil, err
		}
		if lossy {
			side = side * 3 / 4
		}
		lossy = true
	}
	return p, nil
}

func (p *Picture) encode(img image.Image, lossy bool) (err error) {
	var out bytes.Buffer
	if lossy {
		p.MIMEType = "image/jpeg"
		err = jpeg.Encode(&out, onWhite(img), &jpeg.Options{Quality: 85})
	} else {
		p.MIMEType = "image/png"
		err = png.Encode(&out, img)
	}
	p.Data = out.Bytes()
	p.Width, p.Height = img.Bounds().Dx(), img.Bounds().Dy()
	return err
}

// onWhite fills in transparency, which JPEG would turn black.
func onWhite(img image.Image) image.Image {
	flat := image.NewRGBA(img.Bounds())
	draw.Draw(flat, flat.Rect, image.White, image.Point{}, draw.Src)
	draw.Draw(flat, flat.Rect, img, flat.Rect.Min, draw.Over)
	return flat
}

// shrink halves step by step: a better kernel would need 32 bytes a pixel.
func shrink(img image.Image, side int) image.Image {
	for {
		size := img.Bounds().Size()
		long := max(size.X, size.Y)
		if long <= side {
			return img
		}
		target := max(side, long/2)
		smaller := image.NewRGBA(image.Rect(0, 0, max(1, size.X*target/long), max(1, size.Y*target/long)))
		draw.ApproxBiLinear.Scale(smaller, smaller.Bounds(), img, img.Bounds(), draw.Src, nil)
		img = smaller
	}
}
