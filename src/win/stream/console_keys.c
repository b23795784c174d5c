// Encodes console key events as the byte sequences that a terminal would send. Any thread.
#include <stdio.h>

#include "base/wtf8.h"
#include "win/stream/console.h"

enum {
  ALT_MASK = LEFT_ALT_PRESSED | RIGHT_ALT_PRESSED,
  CONTROL_MASK = LEFT_CTRL_PRESSED | RIGHT_CTRL_PRESSED
};

typedef struct {
  WORD key;
  char number;  // With modifiers, the sequence is ESC [ number ; modifiers final_byte.
  char final_byte;
  const char* unmodified;
  const char* unmodified_vt;  // NULL if equal to `unmodified`.
} special_key_t;

static const special_key_t special_keys[] = {
    {VK_UP, 1, 'A', "[A", NULL},      {VK_DOWN, 1, 'B', "[B", NULL},
    {VK_RIGHT, 1, 'C', "[C", NULL},   {VK_LEFT, 1, 'D', "[D", NULL},
    {VK_CLEAR, 1, 'E', "[G", "[E"},   {VK_HOME, 1, 'H', "[1~", "[H"},
    {VK_END, 1, 'F', "[4~", "[F"},    {VK_INSERT, 2, '~', "[2~", NULL},
    {VK_DELETE, 3, '~', "[3~", NULL}, {VK_PRIOR, 5, '~', "[5~", NULL},
    {VK_NEXT, 6, '~', "[6~", NULL},   {VK_F1, 1, 'P', "[[A", "OP"},
    {VK_F2, 1, 'Q', "[[B", "OQ"},     {VK_F3, 1, 'R', "[[C", "OR"},
    {VK_F4, 1, 'S', "[[D", "OS"},     {VK_F5, 15, '~', "[[E", "[15~"},
    {VK_F6, 17, '~', "[17~", NULL},   {VK_F7, 18, '~', "[18~", NULL},
    {VK_F8, 19, '~', "[19~", NULL},   {VK_F9, 20, '~', "[20~", NULL},
    {VK_F10, 21, '~', "[21~", NULL},  {VK_F11, 23, '~', "[23~", NULL},
    {VK_F12, 24, '~', "[24~", NULL},
};

// Keypad digits typed while Alt is down enter a character code. Without Num Lock they are reported
// as navigation keys; the dedicated navigation keys differ by having ENHANCED_KEY set.
static bool is_alt_code_digit(const KEY_EVENT_RECORD* key) {
  WORD virtual_key = key->wVirtualKeyCode;
  bool is_digit = (virtual_key >= VK_NUMPAD0 && virtual_key <= VK_NUMPAD9) ||
                  (virtual_key >= VK_PRIOR && virtual_key <= VK_DOWN) || virtual_key == VK_INSERT ||
                  virtual_key == VK_CLEAR;
  return is_digit &&
         (key->dwControlKeyState & (LEFT_ALT_PRESSED | ENHANCED_KEY)) == LEFT_ALT_PRESSED;
}

static size_t encode_special_key(const KEY_EVENT_RECORD* key, bool is_vt, char* sequence) {
  DWORD key_state = key->dwControlKeyState;
  int modifiers = (key_state & SHIFT_PRESSED ? 1 : 0) | (key_state & ALT_MASK ? 2 : 0) |
                  (key_state & CONTROL_MASK ? 4 : 0);
  for (const special_key_t* row = special_keys; row < special_keys + COUNT_OF(special_keys);
       row++) {
    if (row->key != key->wVirtualKeyCode)
      continue;
    if (modifiers != 0)
      return (size_t)snprintf(sequence, MAX_KEY_SEQUENCE_SIZE, "\033[%d;%d%c", row->number,
                              modifiers + 1, row->final_byte);
    const char* unmodified =
        is_vt && row->unmodified_vt != NULL ? row->unmodified_vt : row->unmodified;
    return (size_t)snprintf(sequence, MAX_KEY_SEQUENCE_SIZE, "\033%s", unmodified);
  }
  // The console reports Ctrl-@, which is NUL, only as Ctrl with the `2` key.
  sequence[0] = '\0';
  return key->wVirtualKeyCode == '2' && (key_state & CONTROL_MASK) && !(key_state & ALT_MASK) ? 1
                                                                                              : 0;
}

size_t gy_encode_key(const KEY_EVENT_RECORD* key, bool is_vt, wchar_t* high_surrogate,
                     char sequence[MAX_KEY_SEQUENCE_SIZE]) {
  wchar_t unit = key->uChar.UnicodeChar;
  // A character entered as an Alt code arrives with the release of Alt.
  if (key->bKeyDown ? is_alt_code_digit(key) : key->wVirtualKeyCode != VK_MENU || unit == 0)
    return 0;
  if (unit == 0)
    return encode_special_key(key, is_vt, sequence);

  wchar_t units[2] = {*high_surrogate, unit};
  size_t first_index = *high_surrogate == 0;
  *high_surrogate = IS_HIGH_SURROGATE(unit) ? unit : 0;
  if (*high_surrogate != 0)
    return 0;
  // Alt with Ctrl is AltGr, which has already selected the character, so no ESC prefix is added.
  size_t escape_count = key->bKeyDown && (key->dwControlKeyState & ALT_MASK) &&
                        !(key->dwControlKeyState & CONTROL_MASK);
  sequence[0] = '\033';
  return escape_count + gy_wtf8_from_utf16(units + first_index, 2 - first_index,
                                           sequence + escape_count, MAX_KEY_SEQUENCE_SIZE - 1);
}
