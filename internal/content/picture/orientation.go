package picture

import (
	"bytes"
	"encoding/binary"
	"image"

	"golang.org/x/image/draw"
	"golang.org/x/image/math/f64"
)

// orientation is the Exif tag that says how a camera was held. A provider may ignore
// it, and a photograph would then reach the model on its side.
type orientation uint16

const (
	upright orientation = iota + 1
	mirrored
	upsideDown
	flipped
	transposed
	needsRightTurn
	transverse
	needsLeftTurn
)

// orientationOf reads the tag from a JPEG. Anything else, or a damaged tag, is upright.
func orientationOf(file []byte) orientation {
	const app1, startOfScan, padding = 0xe1, 0xda, 0xff
	rest, isJPEG := bytes.CutPrefix(file, []byte("\xff\xd8"))
	for isJPEG && len(rest) >= 4 && rest[0] == 0xff && rest[1] != startOfScan {
		if rest[1] == padding {
			rest = rest[1:]
			continue
		}
		end := 2 + int(binary.BigEndian.Uint16(rest[2:]))
		if end < 4 || end > len(rest) {
			break
		}
		if tiff, isExif := bytes.CutPrefix(rest[4:end], []byte("Exif\x00\x00")); isExif && rest[1] == app1 {
			return orientationInTIFF(tiff)
		}
		rest = rest[end:]
	}
	return upright
}

// orientationInTIFF looks for the tag in the first directory of Exif data.
func orientationInTIFF(tiff []byte) orientation {
	const headerSize, entrySize, orientationTag = 8, 12, 0x0112
	if len(tiff) < headerSize {
		return upright
	}
	var order binary.ByteOrder = binary.BigEndian
	if tiff[0] == 'I' {
		order = binary.LittleEndian
	}
	directory := int64(order.Uint32(tiff[4:]))
	if directory+2 > int64(len(tiff)) {
		return upright
	}
	entries := tiff[directory+2:]
	for left := order.Uint16(tiff[directory:]); left > 0 && len(entries) >= entrySize; left-- {
		value := orientation(order.Uint16(entries[8:]))
		if order.Uint16(entries) == orientationTag && value >= upright && value <= needsLeftTurn {
			return value
		}
		entries = entries[entrySize:]
	}
	return upright
}

func (o orientation) correctSize(size image.Point) image.Point {
	if o >= transposed {
		return image.Pt(size.Y, size.X)
	}
	return size
}

// correct returns the image as it is meant to be seen.
func (o orientation) correct(img image.Image) image.Image {
	if o == upright {
		return img
	}
	size := img.Bounds().Size()
	w, h := float64(size.X), float64(size.Y)
	toUpright := [...]f64.Aff3{
		mirrored:       {-1, 0, w, 0, 1, 0},
		upsideDown:     {-1, 0, w, 0, -1, h},
		flipped:        {1, 0, 0, 0, -1, h},
		transposed:     {0, 1, 0, 1, 0, 0},
		needsRightTurn: {0, -1, h, 1, 0, 0},
		transverse:     {0, -1, h, -1, 0, w},
		needsLeftTurn:  {0, 1, 0, -1, 0, w},
	}
	turned := image.NewRGBA(image.Rectangle{Max: o.correctSize(size)})
	draw.NearestNeighbor.Transform(turned, toUpright[o], img, img.Bounds(), draw.Src, nil)
	return turned
}
