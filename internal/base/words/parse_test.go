package words

import "testing"

func TestParseSize(t *testing.T) {
	for text, want := range map[string]int64{
		"0": 0, "512": 512, "512B": 512, "4k": 4 << 10, "200M": 200 << 20, "200MB": 200 << 20, "1Gi": 1 << 30,
		"2t":        2 << 40,
		" 1.5 GiB ": 3 << 29, //nolint:gocritic // the spaces are the case
	} {
		if got, err := ParseSize(text); got != want || err != nil {
			t.Errorf("ParseSize(%q) = %d, %v; want %d", text, got, err, want)
		}
	}
	for _, text := range []string{"", "M", "-1G", "1,5G", "lots", "NaN", "Inf", "1GG", "9999999999T"} {
		if got, err := ParseSize(text); err == nil {
			t.Errorf("ParseSize(%q) = %d", text, got)
		}
	}
}
