package core

// A Message is what a publisher sends. The broker shares it among all its
// copies, so it must not change once published. It may be published many times.
type Message struct {
	Exchange   string
	RoutingKey string
	Headers    Table
	Expiration string // time to live in whole milliseconds; empty for none
	Body       []byte
}

// An ID is the publisher's own 16-byte mark on one publishing. The broker hands
// it back with every copy and never reads it.
type ID struct{ Hi, Lo uint64 }

// A Publishing is one sending of a Message. Keeping the ID apart from the
// Message lets a publisher tell its sends apart without allocating.
type Publishing struct {
	Message *Message
	ID      ID
}
