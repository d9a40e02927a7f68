"""The older spelling of `hub.load_state_dict_from_url`."""

from typedtensor.hub import load_state_dict_from_url

load_url = load_state_dict_from_url
