"""The client through which the other tests see Kafka must not race the broker."""


def test_a_topic_is_served_as_soon_as_it_is_made_or_grown(kafka):
    for name in "abcde":
        kafka.create(name, 3)
        assert kafka.ends(name) == dict.fromkeys(range(3), 0)
        kafka.grow(name, 6)
        kafka.send(name, {}, partition=5)
        assert kafka.size(name) == 1
        kafka.delete(name)
