"""OpenAI's protocol, for other chat front ends."""
