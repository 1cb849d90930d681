// Package seed makes property tests repeatable. A test file imports it for that
// effect; RAPID_SEED or -rapid.seed chooses another seed.
package seed

import (
	"flag"
	"os"

	_ "pgregory.net/rapid" // defines the flag
)

func init() {
	if os.Getenv("RAPID_SEED") == "" {
		_ = flag.Set("rapid.seed", "1") // the import above defines it
	}
}
