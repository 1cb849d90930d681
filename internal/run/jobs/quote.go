package jobs

import "strings"

const (
	letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"
	digits  = "0123456789"
)

// Quote writes a word so that a shell takes it as it is.
func Quote(word string) string {
	if word != "" && strings.Trim(word, letters+digits+"-./:,+@") == "" {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// keywords mean something else at the start of a command unless they are quoted.
const keywords = " case coproc do done elif else esac fi for function if in select then time until while "

// Join writes the command that runs a program with exactly these words.
func Join(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = Quote(word)
	}
	if len(words) > 0 && quoted[0] == words[0] && strings.Contains(keywords, " "+words[0]+" ") {
		quoted[0] = "'" + words[0] + "'"
	}
	return strings.Join(quoted, " ")
}

// IsVariable reports whether a shell can have a variable of that name.
func IsVariable(name string) bool {
	return name != "" && strings.Contains(letters, name[:1]) && strings.Trim(name, letters+digits) == ""
}
