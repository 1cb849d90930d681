package words

import (
	"errors"
	"strconv"
	"strings"
)

// ParseSize reads a number of bytes such as 512M, 1.5GiB or 2 gb. Every unit is a
// power of 1024.
func ParseSize(text string) (int64, error) {
	number := strings.TrimSuffix(strings.TrimSuffix(strings.ToUpper(strings.TrimSpace(text)), "B"), "I")
	unit := 1.0
	for i, letter := range []string{"K", "M", "G", "T"} {
		if rest, ok := strings.CutSuffix(number, letter); ok {
			number = strings.TrimSpace(rest)
			unit = float64(int64(1) << (10 * (i + 1)))
			break
		}
	}
	value, err := strconv.ParseFloat(number, 64)
	if inRange := value >= 0 && value*unit < 1<<62; err != nil || !inRange {
		return 0, errors.New("give a size such as 500M or 2G")
	}
	return int64(value * unit), nil
}
