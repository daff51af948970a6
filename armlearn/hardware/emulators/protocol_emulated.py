"""pyserial's handler for `emulated://` ports, which lead to an emulator in this process.

pyserial finds it by the names of this module and of its class.
"""

import errno
from typing import Any
from weakref import WeakValueDictionary

import serial

PLUGGED_IN: WeakValueDictionary[str, Any] = WeakValueDictionary()
"""Emulators by the names of their ports."""

serial.protocol_handler_packages.append("armlearn.hardware.emulators")


class Serial(serial.SerialBase):  # type: ignore[misc]
    """A read never waits, since no time passes for the emulator meanwhile."""

    def open(self) -> None:
        emulator = self._far_end()
        emulator.unread.clear()
        if emulator.controller.restarts_on_opening:
            emulator.controller.power_up()
        self.is_open = True

    def close(self) -> None:
        self.is_open = False

    @property
    def in_waiting(self) -> int:
        return len(self._far_end().unread)

    def read(self, size: int = 1) -> bytes:
        return bytes(self._far_end().take(size))

    def write(self, data: bytes) -> int:
        self._far_end().hear(data)
        return len(data)

    def _far_end(self) -> Any:
        if (emulator := PLUGGED_IN.get(str(self.port))) is None:
            raise serial.SerialException(errno.ENOENT, "no such emulator")
        return emulator
