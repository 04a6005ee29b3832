#pragma once

#include <string>
#include <string_view>

// A signal runs no destructors. What it must clear away or explain is listed here.
namespace graphplace {

// For a program to call first. From then on, a signal that ends it removes the partial outputs, a
// mapped input that is cut short ends it with a message and status 2, and a closed pipe or a limit
// on file size is an ordinary failure to write.
void handle_interrupts();

// While one lives, an interrupt waits. Hold one to make a file and list it in one step, or to put
// several in place together. They nest.
class InterruptsHeld {
 public:
  InterruptsHeld();
  InterruptsHeld(const InterruptsHeld&) = delete;
  InterruptsHeld& operator=(const InterruptsHeld&) = delete;
  ~InterruptsHeld();
};

// A file, or a folder that is empty once all that was listed after it is gone.
void list_partial(const std::string& path);
void unlist_partial(const std::string& path);

void list_mapping(std::string_view bytes, const std::string& path);
void unlist_mapping(std::string_view bytes);

}  // namespace graphplace
