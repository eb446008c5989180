package text

// This file says what a name tells of its value, and what a value's shape tells of itself.

import (
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

var (
	wordOfName = regexp.MustCompile(`[A-Z]?[a-z]+|[A-Z]+s?`)

	credentialWords = regexp.MustCompile(`pass(?:word|wd|phrase|code)|token|secret|credential|` +
		`^(?:\w*pass|passin|passout|\w*pwd?|sig|creds?|\w*auth|authentication|authorization|bearer|cookie|salt|pin|otp|psk|dsn|private|licen[cs]e|` +
		`(?:api|access|account|private|ssh|master|signing|encryption)?key)s?$`)
	// referenceWords end the name of something that leads to a credential or describes it, and is none: tokenFile.
	referenceWords = wordSet(`name names namespace namespaces ref refs selector from kind type mode policy method provider
		file path dir url uri endpoint issuer seconds ttl timeout length enabled image replicas algorithm size format encoding expiry audience`)
	// settingWords end the keys of the ordinary settings that a Secret holds beside its credentials.
	settingWords = wordSet(`user username host hostname port database db dbname schema region zone level env environment
		driver protocol scheme sslmode bucket version node model server registry address ip`)
	// outrightCredential tells passwords.db, which is one, from auth.db, which is a setting of the login.
	outrightCredential = regexp.MustCompile(`(?i)pass|pw|token|secret|key|credential`)

	commonWords = wordSet(`true false null none enabled disabled default admin root user username password secret token
		test debug info warn warning error failed ready running pending container service system cluster local localhost
		http https postgres postgresql mysql redis guest basic value name data config mask masked`)

	// version ends a word such as python3 or OAUTH2.
	version   = regexp.MustCompile(`\d{1,3}(?:\b|_)`)
	randomRun = regexp.MustCompile(`[A-Za-z\d]{6,}`)
	// ordinaryRun is a number, or words in any one case or in camel case.
	ordinaryRun = regexp.MustCompile(`^(?:\d{1,15}[A-Za-z]{0,2}|v\d+(?:alpha|beta)\d+|[A-Z]{1,15}|[a-z]{0,15}(?:[A-Z]{1,5}[a-z]{2,14}|At|By|Do|If|In|Is|No|Of|On|Or|To|Up)*[A-Z]{0,4})$`)
)

func wordSet(words string) sets.Set[string] { return sets.New(strings.Fields(words)...) }

// wordsOf splits the name of a field, flag or variable: DB_PASSWORD, dbPassword and --db-password give the same.
func wordsOf(name string) []string {
	words := wordOfName.FindAllString(name, -1)
	for i, word := range words {
		words[i] = strings.ToLower(word)
	}
	return words
}

func lastWord(name string) string {
	words := wordsOf(name)
	if len(words) == 0 {
		return ""
	}
	return words[len(words)-1]
}

// namesCredential reports whether a field, flag or variable of that name holds a credential.
func namesCredential(name string) bool {
	return slices.ContainsFunc(wordsOf(name), credentialWords.MatchString) && !referenceWords.Has(lastWord(name)) && !namesLoginSetting(name)
}

// namesLoginSetting reports whether a name such as AUTH_HOST is that of a setting that goes with a credential.
func namesLoginSetting(name string) bool {
	return settingWords.Has(lastWord(name)) && !outrightCredential.MatchString(name)
}

func namesSetting(name string) bool {
	last := lastWord(name)
	return referenceWords.Has(last) || settingWords.Has(last)
}

// isCommonWord reports whether value is a word of everyday messages, or the first or last line of a PEM block.
func isCommonWord(value string) bool {
	value = strings.TrimSpace(value)
	isArmor := strings.HasPrefix(value, "-----") && strings.HasSuffix(value, "-----") && strings.Count(value, "-----") == 2
	return isArmor || commonWords.Has(strings.ToLower(value))
}

// looksRandom reports whether s has a run of letters and digits that is no word and no number, as "hunter2" is not.
func looksRandom(s string) bool {
	return slices.ContainsFunc(randomRun.FindAllString(s, -1), func(run string) bool { return !ordinaryRun.MatchString(run) })
}

// madeOfWords is for the names of programs, flags and variables, whose words may end in a number.
func madeOfWords(name string) bool { return !looksRandom(version.ReplaceAllString(name, " ")) }
