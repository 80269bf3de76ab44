package matchers

// An edge is one step of a pattern through the trie.
type edge struct {
	piece
	path path  // of the node it leads to
	bit  state // of the node it leaves
}

// An ending says what a pattern accepts after its last edge.
type ending uint8

const (
	exact ending = iota // nothing more
	rest                // any words: a final "#", which needs no edge of its own
)

func (e ending) bit() state { return hasExact << e }

// usualEdges is how many edges of a pattern are kept on the stack.
const usualEdges = 8

// parsePattern appends the edges that spell pattern.
func parsePattern(edges []edge, pattern string) ([]edge, ending) {
	var t topic
	var h path
	for at := t.open(pattern); at <= len(pattern); {
		p, next := t.piece(at)
		var bit state
		switch startsWord := at == 0 || pattern[at-1] == '.'; {
		case !startsWord || !isWildcard(pattern[at:next-1]):
			hash := p.hash()
			h, bit = h.child(hash), wordBit(hash)
		case pattern[at] == '*':
			p.lo, h, bit = anyWord, h.child(anyWord), hasAnyWord
		case next <= len(pattern):
			p.lo, h, bit = anyWords, h.child(anyWords), hasAnyWords
		default:
			return edges, rest
		}
		edges, at = append(edges, edge{p, h, bit}), next
	}
	return edges, exact
}
