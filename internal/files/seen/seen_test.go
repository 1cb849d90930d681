package seen

import "testing"

func TestAll(t *testing.T) {
	f := New()
	check := func(data string, want bool) {
		t.Helper()
		if got := f.All("f", []byte(data)); got != want {
			t.Errorf("All(%q) = %v", data, got)
		}
	}
	check("", false)
	f.Show("f", 4, []byte("ef"))
	f.Show("f", 0, []byte("ab"))
	check("abcdef", false)
	f.Show("f", 1, []byte("bcd"))
	check("abcdef", true)
	check("abcdeF", false)
	check("abcdefg", false)
	f.wrote("f", []byte("edited"))
	check("edited", true)
	check("abcdef", false)
	f.Show("f", 3, []byte("x"))
	check("\ufeffx", true)
}
