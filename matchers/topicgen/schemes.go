// Package topicgen makes topic bindings, routing keys and key streams that
// look like those of real systems. The same seed gives the same result.
package topicgen

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
)

// A Scheme is a convention for naming topics. A topic is a head of common
// words, the name of an entity, some optional details and a leaf. Only the
// number of entities grows with the number of bindings.
type Scheme struct {
	Name string

	head    [][]string // the choices for each word before the entity
	entity  func(id int) string
	sharing int        // how many heads each entity appears under
	details [][]string // the choices for each optional word after the entity
	leaves  []string
}

// Schemes returns the naming schemes, the default first.
func Schemes() []Scheme {
	words := strings.Fields
	return []Scheme{
		{
			Name:    "events", // order.shop12.eu.web.created
			head:    [][]string{words("order payment invoice user cart shipment stock refund review coupon account ticket")},
			entity:  func(id int) string { return "shop" + strconv.Itoa(id) },
			sharing: 12,
			details: [][]string{
				words("eu us uk apac latam mea"),
				words("web mobile store partner api"),
				words("v1 v2 v3"),
			},
			leaves: words("created updated deleted approved rejected failed completed expired"),
		},
		{
			Name: "iot", // telemetry.rotterdam.dev-9e3779b97f4a7c15f39cc060.humidity
			head: [][]string{
				words("telemetry command status"),
				words("rotterdam singapore houston hamburg busan santos durban"),
			},
			entity: func(id int) string {
				bits := rand.NewPCG(uint64(id), 0)
				return fmt.Sprintf("dev-%016x%08x", bits.Uint64(), uint32(bits.Uint64()))
			},
			sharing: 3,
			details: [][]string{
				words("inlet outlet motor cabinet pump"),
				words("ch0 ch1 ch2 ch3"),
			},
			leaves: words("temperature humidity pressure vibration battery voltage rssi firmware_version"),
		},
		{
			Name: "logs", // prod.checkout.host-41.http.error
			head: [][]string{
				words("prod staging dev"),
				words("checkout search auth gateway billing mailer catalog scheduler"),
			},
			entity:  func(id int) string { return "host-" + strconv.Itoa(id) },
			sharing: 6,
			details: [][]string{
				words("http db cache queue runtime audit"),
				words("read write connect retry"),
			},
			leaves: words("debug info notice warning error critical"),
		},
	}
}

// stem appends the head and entity with the given number.
func (s Scheme) stem(words []string, number int) []string {
	rest := number
	for _, choices := range s.head {
		words = append(words, choices[rest%len(choices)])
		rest /= len(choices)
	}
	return append(words, s.entity(number/s.sharing))
}

// stemWords is the length of a head with its entity.
func (s Scheme) stemWords() int { return len(s.head) + 1 }

// length draws the number of words in a topic that has at least atLeast.
func (s Scheme) length(rng *rand.Rand, atLeast int) int {
	return max(atLeast, s.stemWords()+1+rng.IntN(len(s.details)+1))
}

// word draws the word at a position in a topic of the given length.
func (s Scheme) word(rng *rand.Rand, position, length int) string {
	const entities = 1 << 20
	var choices []string
	switch {
	case position < len(s.head):
		choices = s.head[position]
	case position == len(s.head):
		return s.entity(rng.IntN(entities))
	case position == length-1:
		choices = s.leaves
	default:
		choices = s.details[position-s.stemWords()]
	}
	return choices[rng.IntN(len(choices))]
}

// complete draws words until the topic has the given length.
func (s Scheme) complete(rng *rand.Rand, words []string, length int) []string {
	for len(words) < length {
		words = append(words, s.word(rng, len(words), length))
	}
	return words
}
