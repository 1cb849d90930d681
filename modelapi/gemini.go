package modelapi

import (
	"bytes"
	"image/gif"
	"image/png"

	"example.com/loomtools/tool"
)

// geminiResult is one part, with the images inside it.
func geminiResult(o tool.Outcome) object {
	response, images := geminiResponse(o)
	if images != nil {
		response["parts"] = images
	}
	return object{"functionResponse": response}
}

// gemini25Result is a list of parts, with the images after the response.
func gemini25Result(o tool.Outcome) []object {
	response, images := geminiResponse(o)
	return append([]object{{"functionResponse": response}}, images...)
}

func geminiResponse(o tool.Outcome) (response object, images []object) {
	for _, image := range o.Images {
		if image, ok := withoutGIF(image); ok {
			images = append(images, object{"inlineData": object{"mimeType": image.MIMEType, "data": image.Data}})
		} else {
			o.Text += imageNotShown
		}
	}
	response = object{"name": o.Name, "response": object{"output": o.Text}}
	if !o.OK() {
		response["response"] = object{"error": o.Text}
	}
	if o.ID != "" {
		response["id"] = o.ID
	}
	return response, images
}

// withoutGIF turns a GIF, which Gemini refuses, into a PNG of its first frame.
func withoutGIF(image tool.Image) (converted tool.Image, ok bool) {
	const mostPixels = 50_000_000
	if image.MIMEType != "image/gif" {
		return image, true
	}
	size, err := gif.DecodeConfig(bytes.NewReader(image.Data))
	if err != nil || size.Width*size.Height > mostPixels {
		return converted, false
	}
	frame, err := gif.Decode(bytes.NewReader(image.Data))
	var data bytes.Buffer
	if err != nil || png.Encode(&data, frame) != nil {
		return converted, false
	}
	return tool.Image{MIMEType: "image/png", Data: data.Bytes()}, true
}
