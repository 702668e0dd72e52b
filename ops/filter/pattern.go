package filter

import (
	"strings"
)

const (
	mask = '#'
	// joiners may stand between the parts of one time, address or list of numbers.
	joiners    = " ,.:/-+_"
	maxJoiners = 2
	uuidShape  = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx"
)

// pattern replaces each number, id and time in text by #, so that errors of one kind become equal.
// It keeps error codes, which tell the kinds apart.
// It runs for every message of a summary, where regular expressions would take most of the time.
func pattern(text string) string {
	out := make([]byte, 0, len(text))
	for text != "" {
		var gap, word string
		gap, text = cutWhile(text, func(c byte) bool { return !isWordByte(c) })
		word, text = cutWord(text)
		continues := len(out) > 0 && out[len(out)-1] == mask && joins(gap)
		switch masked := isID(word) || isCalendarWord(word) && (continues || dateFollows(text)); {
		case masked && isErrorCode(out, gap, word, text):
			out = append(append(out, gap...), word...)
		case masked && continues:
		case masked:
			if sign := len(gap) - 1; sign >= 0 && gap[sign] == '-' && (sign > 0 || len(out) == 0) {
				gap = gap[:sign]
			}
			out = append(append(out, gap...), mask)
		default:
			out = appendWithoutDigits(append(out, gap...), word)
		}
	}
	return string(out)
}

func cutWhile(text string, belongs func(byte) bool) (head, rest string) {
	end := 0
	for end < len(text) && belongs(text[end]) {
		end++
	}
	return text[:end], text[end:]
}

// cutWord takes a UUID as one word, since some of its groups may have no digit.
func cutWord(text string) (word, rest string) {
	for i := range len(uuidShape) {
		if i == len(text) || text[i] != uuidShape[i] && uuidShape[i] == '-' || uuidShape[i] == 'x' && !isHex(text[i]) {
			return cutWhile(text, isWordByte)
		}
	}
	return text[:len(uuidShape)], text[len(uuidShape):]
}

func joins(gap string) bool { return len(gap) <= maxJoiners && strings.Trim(gap, joiners) == "" }

// isID tells 30s, 9f86d081 and Nf3kQpLmzXa from Int32 and OAuth2Exception.
func isID(word string) bool {
	numbers, syllables, hex := 0, 0, true
	for i := range len(word) {
		c, before := word[i], byte(0)
		if i > 0 {
			before = word[i-1]
		}
		if isDigit(c) && !isDigit(before) {
			numbers++
		}
		if i == 0 || isDigit(c) != isDigit(before) || isUpper(c) && !isUpper(before) {
			syllables++
		}
		hex = hex && (isHex(c) || c == '-')
	}
	if numbers == 0 {
		return hex && len(word) >= 6 || len(word) >= 12 && len(word) < 3*syllables
	}
	return hex || isDigit(word[0]) || numbers > 1 || len(word) >= 8 && len(word) < 4*syllables
}

func isCalendarWord(word string) bool {
	switch word {
	case "Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun", "AM", "PM",
		"Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec":
		return true
	}
	return false
}

func dateFollows(text string) bool {
	word, _ := cutWord(strings.TrimLeft(text, joiners))
	return word != "" && isDigit(word[0]) || isCalendarWord(word)
}

func appendWithoutDigits(out []byte, word string) []byte {
	for i := range len(word) {
		if !isDigit(word[i]) {
			out = append(out, word[i])
		} else if i == 0 || !isDigit(word[i-1]) {
			out = append(out, mask)
		}
	}
	return out
}

func isDigit(c byte) bool    { return '0' <= c && c <= '9' }
func isUpper(c byte) bool    { return 'A' <= c && c <= 'Z' }
func isHex(c byte) bool      { return isDigit(c) || 'a' <= c && c <= 'f' || 'A' <= c && c <= 'F' }
func isWordByte(c byte) bool { return isDigit(c) || isUpper(c) || 'a' <= c && c <= 'z' }
