package text

// This file finds known values in text, at a cost that does not depend on how many are known.
//
// Each spelling of a value is stored as pieces of at most pieceLength bytes. At each position of a text, a table
// says which lengths are worth a look-up, so a position costs a bounded amount of work. White space counts neither
// in a value nor in the text, so a value is found however it was wrapped or indented. The pieces of a long spelling
// overlap and each masks the rest of its word, so most of a value is found where another program has cut it.

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"hash/maphash"
	"math/bits"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	// shortestValue is the length below which a value cannot be told from ordinary text.
	shortestValue = 4
	pieceLength   = 32
	// endLength is how much of the start or the end of a random-looking value gives it away.
	endLength  = 10
	largeValue = 16 << 10
	// spelledAsNumbers is how much of a value is looked for as a list of bytes. Gomega prints no more.
	spelledAsNumbers = 1024
)

// extent says what is masked where a piece is found.
type extent uint8

const (
	// ifWholeWord masks the piece only where it stands alone, so that the password "shop" spares "workshop".
	ifWholeWord extent = iota
	exactly
	withItsWord
)

var (
	pieceSeed    = maphash.MakeSeed()
	withoutSpace = strings.NewReplacer(" ", "", "\t", "", "\r", "", "\n", "")
	// structure is a line of a configuration file that holds no value.
	structure = regexp.MustCompile(`^(?:(?:- )?"?[A-Za-z_-]+"?:\s*[{\[|]?|\[[a-z]+\])$`)
	// wordLike values may well be a part of some other word or number.
	wordLike = regexp.MustCompile(`^(?:[A-Za-z]{1,7}|[\d.]{1,7})$`)
)

// valueSet is a set of values to mask. The zero value is empty.
type valueSet struct {
	// pieces goes by hash, so that a large value is not held once for each spelling.
	pieces map[uint64]extent
	// lengths has, by the bucket of their first bytes, bit n-1 set for pieces of length n.
	lengths []uint32
}

// add stores value in each spelling, and likewise each of its lines and the credentials inside it.
// A large value is a file, which nobody puts in a URL or encodes line by line: it gets fewer spellings.
func (v *valueSet) add(value string) {
	v.addEncoded(value)
	parts := credentialsInside(value)
	lines := strings.FieldsFunc(value, func(r rune) bool { return r == '\n' || r == '\r' })
	if len(value) > largeValue {
		v.store(jsonQuoted(value), exactly)
		for _, line := range lines {
			line = strings.TrimSpace(line)
			if recognisable(line) && !wordLike.MatchString(line) {
				v.store(printable(line), exactly)
			}
		}
		lines = nil
	}
	if len(lines) > 1 {
		v.addSpelled(value)
	}
	for _, part := range append(parts, lines...) {
		part = strings.TrimSpace(part)
		if recognisable(part) {
			v.addSpelled(part)
			v.addEncoded(part)
		}
	}
}

// recognisable reports whether s can be told from ordinary text.
func recognisable(s string) bool {
	return len(s) >= shortestValue && !isCommonWord(s) && !structure.MatchString(s)
}

// addSpelled stores value as it is, and as Go, JSON, YAML and URLs quote it.
func (v *valueSet) addSpelled(value string) {
	if wordLike.MatchString(value) {
		v.store(value, ifWholeWord)
		return
	}
	inGo, inJSON := goQuoted(value), jsonQuoted(value)
	spellings := []string{
		value, printable(value), inGo, inJSON, strings.Trim(strconv.QuoteToASCII(value), `"`), goQuoted(inGo), goQuoted(inJSON),
		strings.ReplaceAll(value, "'", "''"),
		url.QueryEscape(value), url.PathEscape(value), url.User(value).String(), strings.ReplaceAll(url.QueryEscape(value), "+", "%20"),
	}
	slices.Sort(spellings)
	for _, spelling := range slices.Compact(spellings) {
		v.store(spelling, exactly)
	}
	if len(value) > endLength {
		for _, end := range []string{value[:endLength], value[len(value)-endLength:]} {
			if randomRun.FindString(end) == end && !madeOfWords(end) {
				v.store(end, withItsWord)
			}
		}
	}
}

// addEncoded stores value in base64, and as Go and Gomega print bytes.
func (v *valueSet) addEncoded(value string) {
	v.store(base64.StdEncoding.EncodeToString([]byte(value)), exactly)
	if len(value) < shortestValue || isCommonWord(value) {
		return
	}
	// Inside longer data, a value begins at any of three offsets. Its first and last digits then depend on its neighbours.
	for offset := range 3 {
		data := append(make([]byte, offset), value...)
		for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
			v.store(encoding.EncodeToString(data)[(offset*8+5)/6:len(data)*8/6], withItsWord)
		}
	}
	head := []byte(value[:min(len(value), spelledAsNumbers)])
	decimal := strings.Trim(fmt.Sprintf("%d", head), "[]")
	v.store(decimal, exactly)
	v.store(strings.ReplaceAll(decimal, " ", ", "), exactly)
	v.store(strings.TrimSuffix(strings.TrimPrefix(fmt.Sprintf("%#v", head), "[]byte{"), "}"), exactly)
}

func goQuoted(s string) string {
	quoted := strconv.Quote(s)
	return quoted[1 : len(quoted)-1]
}

func jsonQuoted(s string) string {
	quoted, _ := json.Marshal(s) // a string always encodes
	return string(quoted[1 : len(quoted)-1])
}

func (v *valueSet) store(spelling string, e extent) {
	spelling = withoutSpace.Replace(spelling)
	if len(spelling) <= pieceLength {
		v.storePiece(spelling, e)
		return
	}
	for end := pieceLength; end < len(spelling); end += pieceLength / 2 {
		v.storePiece(spelling[end-pieceLength:end], withItsWord)
	}
	v.storePiece(spelling[len(spelling)-pieceLength:], withItsWord)
}

func (v *valueSet) storePiece(piece string, e extent) {
	// Rules are everywhere.
	if len(piece) < shortestValue || strings.Trim(piece, "-=") == "" {
		return
	}
	if v.pieces == nil {
		v.pieces, v.lengths = map[uint64]extent{}, make([]uint32, 1<<16)
	}
	hash := maphash.String(pieceSeed, piece)
	v.pieces[hash] = max(v.pieces[hash], e)
	v.lengths[bucket(piece)] |= 1 << (len(piece) - 1)
}

// bucket hashes the first shortestValue bytes of s to 16 bits.
func bucket(s string) uint32 {
	const goldenRatio = 0x9e3779b1
	return (uint32(s[0]) | uint32(s[1])<<8 | uint32(s[2])<<16 | uint32(s[3])<<24) * goldenRatio >> 16
}

func (v *valueSet) find(s string) []span {
	if v.pieces == nil {
		return nil
	}
	var spans []span
	dense := withoutSpace.Replace(s)
	// from is where dense[start] lies in s. covered is the end of the spans so far: no word is walked over twice.
	from, covered := -1, 0
	for start := 0; start+shortestValue <= len(dense); start++ {
		from = advance(s, from, 1)
		for lengths := v.lengths[bucket(dense[start:])]; lengths != 0; lengths &= lengths - 1 {
			length := bits.TrailingZeros32(lengths) + 1
			if start+length > len(dense) {
				break
			}
			e, known := v.pieces[maphash.String(pieceSeed, dense[start:start+length])]
			if !known {
				continue
			}
			piece := span{from, advance(s, from, length-1) + 1}
			if piece.end <= covered {
				continue
			}
			if found, ok := e.around(s, piece, covered); ok {
				spans, covered = append(spans, found), found.end
			}
		}
	}
	return spans
}

// advance returns the position of the nth byte after s[i] that is no white space. There must be one.
func advance(s string, i, n int) int {
	for n > 0 {
		i++
		if c := s[i]; c != ' ' && c != '\t' && c != '\r' && c != '\n' {
			n--
		}
	}
	return i
}

// around returns what to mask for a piece of s. It looks no further back than floor.
func (e extent) around(s string, piece span, floor int) (span, bool) {
	inWord := func(i int, others string) bool {
		return 0 <= i && i < len(s) && (isAlphanumeric(s[i]) || strings.IndexByte(others, s[i]) >= 0)
	}
	switch e {
	case ifWholeWord:
		afterEscape := piece.start >= 2 && s[piece.start-2] == '\\' // as in "\nshop"
		return piece, (afterEscape || !inWord(piece.start-1, "-")) && !inWord(piece.end, "-")
	case withItsWord:
		for piece.start > floor && inWord(piece.start-1, "+/_-") {
			piece.start--
		}
		for inWord(piece.end, "+/_-") {
			piece.end++
		}
	}
	return piece, true
}

func isAlphanumeric(c byte) bool {
	return '0' <= c && c <= '9' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
}
