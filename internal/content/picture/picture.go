// Package picture prepares an image for a model.
package picture

import (
	"bytes"
	"context"
	"fmt"
	"image"
	_ "image/gif" // registers the format
	"image/jpeg"
	"image/png"
	"io"
	"os"
	"time"

	"golang.org/x/image/draw"
	_ "golang.org/x/image/webp" // registers the format

	"example.com/loomtools/internal/base/worker"
)

const (
	// MaxSide is the longest side that every provider accepts.
	MaxSide = 2000
	// Providers take 5 MB of base64.
	maxEncoded = 3_700_000
	// An image beyond these is refused without an attempt.
	maxFile   = 32 << 20
	maxPixels = 50_000_000
)

var decoding = worker.NewTask("picture", worker.Limits{Memory: 448 << 20, Time: time.Minute, Workers: 1}, decode)

func init() { decoding.Serve() }

// Picture is an image that providers accept.
type Picture struct {
	MIMEType      string
	Data          []byte
	Width, Height int
	// Original is the size of the image in the file, once it is upright.
	Original image.Point
}

// Unusable is the error for a file that cannot be shown. It says what the file is.
type Unusable string

func (u Unusable) Error() string { return string(u) }

const damaged Unusable = "a damaged image"

// Sniff reports whether a file that starts with head claims to be an image.
func Sniff(head []byte) bool {
	for _, magic := range []string{"\x89PNG\r\n\x1a\n", "\xff\xd8\xff", "GIF87a", "GIF89a"} {
		if bytes.HasPrefix(head, []byte(magic)) {
			return true
		}
	}
	return len(head) >= 12 && string(head[:4]) == "RIFF" && string(head[8:12]) == "WEBP"
}

// Load decodes the whole image, to be sure that it is sound, turns it upright,
// and scales it down if need be.
func Load(ctx context.Context, f io.ReaderAt, size int64) (*Picture, error) {
	if size > maxFile {
		return nil, Unusable("an image over 32 MiB")
	}
	reply, err := decoding.Run(ctx, size, io.NewSectionReader(f, 0, size))
	switch {
	case worker.IsOverload(err):
		return nil, Unusable(fmt.Sprintf("an image that cannot be decoded (%v)", err))
	case err != nil:
		return nil, err
	case reply.Picture == nil:
		return nil, reply.Problem
	}
	return reply.Picture, nil
}

type decoded struct {
	Picture *Picture
	Problem Unusable
}

// decode runs in the worker.
func decode(size int64, file *os.File) decoded {
	data := make([]byte, size)
	if _, err := io.ReadFull(file, data); err != nil {
		return decoded{Problem: damaged}
	}
	config, format, err := image.DecodeConfig(bytes.NewReader(data))
	if err != nil || config.Width == 0 || config.Height == 0 {
		return decoded{Problem: damaged}
	}
	if int64(config.Width)*int64(config.Height) > maxPixels {
		problem := fmt.Sprintf("an image of %dx%d pixels, too many to decode", config.Width, config.Height)
		return decoded{Problem: Unusable(problem)}
	}
	img, _, err := image.Decode(bytes.NewReader(data))
	if err != nil {
		return decoded{Problem: damaged}
	}
	pixels := image.Pt(config.Width, config.Height)
	stored := orientationOf(data)
	usableAsItIs := stored == upright && max(pixels.X, pixels.Y) <= MaxSide && len(data) <= maxEncoded
	if usableAsItIs {
		return decoded{Picture: &Picture{"image/" + format, data, pixels.X, pixels.Y, pixels}}
	}
	p, err := Encode(stored.correct(shrink(img, MaxSide)), format == "jpeg")
	if err != nil {
		return decoded{Problem: damaged}
	}
	p.Original = stored.correctSize(pixels)
	return decoded{Picture: p}
}

// Encode makes a picture of an image. It is a PNG unless lossy is set, or only a
// JPEG is small enough.
func Encode(img image.Image, lossy bool) (*Picture, error) {
	p := &Picture{Original: img.Bounds().Size()}
	side := MaxSide
	for {
		if err := p.encode(shrink(img, side), lossy); err != nil {
			return nil, err
		}
		if len(p.Data) <= maxEncoded {
			return p, nil
		}
		if lossy {
			side = side * 3 / 4
		}
		lossy = true
	}
}

func (p *Picture) encode(img image.Image, lossy bool) (err error) {
	var out bytes.Buffer
	if lossy {
		p.MIMEType = "image/jpeg"
		err = jpeg.Encode(&out, OnWhite(img), &jpeg.Options{Quality: 85})
	} else {
		p.MIMEType = "image/png"
		err = png.Encode(&out, img)
	}
	p.Data = out.Bytes()
	p.Width, p.Height = img.Bounds().Dx(), img.Bounds().Dy()
	return err
}

// OnWhite fills in transparency, which JPEG would turn black.
func OnWhite(img image.Image) *image.RGBA {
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
