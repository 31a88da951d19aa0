// What the package exports in browsers and in Node alike.

export {
  BadInputError,
  type Check,
  CHECKS,
  QuothError,
  UnavailableError,
  UnverifiedError,
} from "./errors.js";
export type * from "./types.js";
