from labapp.extensions.repository.agents import agent_mounts, pin_agent, pin_loop
from labapp.extensions.repository.environments import environment_mounts, pin_environment
from labapp.extensions.repository.placing import pin_placing
from labapp.protocols.pins import Pin

PINS = {
    "environment": Pin(pin_environment, environment_mounts),
    "agent": Pin(pin_agent, agent_mounts),
    "loop": Pin(pin_loop, lambda pin, name: []),
    "placing": Pin(pin_placing, lambda pin, name: []),
}
