package rabbitmq

// Tune sets the Go runtime up for a run on RabbitMQ, and returns what undoes that.
func Tune() (restore func()) { return func() {} }
