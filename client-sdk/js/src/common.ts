// What the package exports in browsers and in Node alike.

export {
  BadInputError,
  type Check,
  CHECKS,
  QuotaSpentError,
  QuothError,
  UnavailableError,
  UnverifiedError,
} from "./errors.js";
export type * from "./types.js";
