package remote

import (
	"testing"
	"unicode/utf8"
)

// What is read from the wire can be sent on, and then reads the same.
func FuzzWire(f *testing.F) {
	f.Add([]byte(`{"id":"1","name":"bash","form":"shell_call","arguments":{"command":"a"}}`))
	f.Add([]byte(`{"name":"a","ok":true,"result":{"b":[1]},"text":"é","notes":["n"],"images":[{"mime_type":"image/png","data":"AA=="}]}`))
	f.Add([]byte(`{"name":"a","ok":false,"error":{"kind":"io","message":"m"},"text":"t"}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		if call, err := decodeCall(data); err == nil {
			again, err := decodeCall(encodeCall(call))
			if err != nil || again.ID != call.ID || again.Name != call.Name || again.Form != call.Form {
				t.Errorf("%+v came back as %+v: %v", call, again, err)
			}
		}
		if outcome, err := decodeOutcome(data); err == nil && utf8.Valid(data) {
			encoded, err := encodeOutcome(outcome)
			if err != nil {
				t.Fatal(err)
			}
			again, err := decodeOutcome(encoded)
			if err != nil || again.Text != outcome.Text || len(again.Images) != len(outcome.Images) {
				t.Errorf("%+v came back as %+v: %v", outcome, again, err)
			}
		}
	})
}
