package notebook

import (
	"bytes"
	"testing"
)

// A notebook that is written unchanged keeps every byte, and each place in a source lies in its cell.
func FuzzParse(f *testing.F) {
	f.Add([]byte(`{"cells":[{"cell_type":"code","source":["a\n","\u00e9\ud83d\ude00"],"outputs":[` +
		`{"output_type":"stream","text":["x"]},{"output_type":"error","traceback":["\u001b[0mE"]},` +
		`{"output_type":"display_data","data":{"image/png":"iVBO","text/html":"<p>"}}]},` +
		`{"cell_type":"markdown","source":"b","attachments":{"p":{"image/png":["iV","BO"]}}}],` +
		`"metadata":{"kernelspec":{"language":"python"}},"nbformat":4,"nbformat_minor":5}`))
	f.Fuzz(func(t *testing.T, file []byte) {
		book, err := Parse(t.Context(), file)
		if err != nil {
			return
		}
		if written := book.Write(book.Drafts()); !bytes.Equal(written, file) {
			t.Fatalf("%q was written as %q", file, written)
		}
		for _, cell := range book.Cells {
			at := book.OffsetOf(cell, len(cell.Source)/2)
			if cell.Source != "" && (at < cell.Start || at > cell.End) {
				t.Errorf("offset %d lies outside %+v", at, cell.Span)
			}
			outputs, total := book.Outputs(cell, 3)
			if len(outputs) != min(total, 3) {
				t.Errorf("%d of %d outputs", len(outputs), total)
			}
			for _, output := range outputs {
				output.Plot()
			}
		}
	})
}
