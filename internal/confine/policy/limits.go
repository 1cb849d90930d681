package policy

import (
	"cmp"

	"example.com/loomtools/internal/base/fault"
	"example.com/loomtools/internal/confine/quota"
)

const defaultMaxCache = 2 << 30

func (p *Policy) checkLimits() error {
	const leastSize = 1 << 20 // a smaller one is a number whose unit was forgotten
	sizes := map[string]int64{"--max-memory": p.MaxMemory, "--max-tmp": p.MaxTmp, "--max-cache": p.MaxCache}
	for flag, size := range sizes {
		if size != 0 && size < leastSize {
			return fault.New(fault.Invalid, "%s: %d bytes is less than 1M", flag, size).
				WithHint("Give the size with its unit, as in 500M or 2G.")
		}
	}
	if p.MaxProcs < 0 {
		return fault.New(fault.Invalid, "--max-procs: it is negative").WithHint("Use 0 for no limit.")
	}
	if (p.MaxMemory > 0 || p.MaxProcs > 0) && !quota.CanMeasureProcesses {
		return fault.New(fault.Invalid, "--max-memory and --max-procs cannot be enforced on this system").
			WithHint("Leave them out.")
	}
	p.MaxCache = cmp.Or(p.MaxCache, defaultMaxCache)
	return nil
}
